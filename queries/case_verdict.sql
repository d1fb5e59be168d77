-- One case's verdict, with its reason, its failure rate and the commits and launches that show it. `runs` may
-- begin before `since`, so `runs_since` and `failures_since` count those on main from then on.
--
-- @param case_id text IN known_cases.case_id -- the case's id
WITH verdict AS (SELECT * EXCLUDE (project, evidence) FROM case_verdicts WHERE case_id = $case_id)

SELECT verdict.*, COALESCE(runs_since, 0) AS runs_since, COALESCE(failures_since, 0) AS failures_since
FROM verdict
LEFT JOIN (
    SELECT
        r.case_id, count(*) AS runs_since,
        count(CASE WHEN (outcome = 'fail' OR flaky_run) AND i.launch_id IS NULL THEN 1 END) AS failures_since
    FROM verdict v
    JOIN case_outcomes r ON v.case_id = r.case_id AND v.environment = r.environment AND r.launch_time >= v.since
    LEFT JOIN incidents i ON r.launch_id = i.launch_id AND r.environment = i.environment
    WHERE r.case_id = $case_id AND outcome IS NOT NULL AND counted AND on_main
    GROUP BY r.case_id
) later ON verdict.case_id = later.case_id
