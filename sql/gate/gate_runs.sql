-- One row is an earlier run of a case that is being gated: what `counted_runs` is to `gate_history`.
-- Other environments speak only for a case that has no history on main in its job's. For any other
-- case, they need only show when it last ran.
WITH earlier AS (
    SELECT runs.*, is_main(branch, $main_branches) AS on_main
    FROM gated CROSS JOIN counted_runs AS runs
    WHERE precedes_gated(launch_time, runs.launch_id)
),

placed AS (
    SELECT
        earlier.*, jobs,
        lead(launch_time) OVER (
            PARTITION BY earlier.case_id, environment, track_kind(on_main, outcome IS NOT NULL) ORDER BY launch_time, launch_id
        ) IS NULL AS newest
    FROM (SELECT case_id, job, count(*) OVER (PARTITION BY case_id) AS jobs FROM gated_cases) AS judged
    RIGHT JOIN earlier ON judged.case_id = earlier.case_id AND job = environment
)

SELECT * EXCLUDE (on_main, jobs, newest)
FROM placed
QUALIFY jobs IS NOT NULL OR newest OR (
    count(CASE WHEN newest AND on_main AND outcome IS NOT NULL THEN jobs END) OVER (PARTITION BY case_id)
        = max(jobs) OVER (PARTITION BY case_id)
) IS NOT TRUE
