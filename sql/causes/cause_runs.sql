-- One row per run from which causes are drawn: the verdict's window of each case that is not stable, less the
-- failures that ended before the present ones began. As in the verdict, incidents and failures on side branches are no evidence.
SELECT *
FROM (
    SELECT
        r.case_id, r.launch_id, r.launch_time, r.environment, on_main, verdict, since, outcome = 'fail' OR flaky_run AS failed,
        count(*) OVER (
            PARTITION BY r.case_id, r.environment, on_main ORDER BY r.launch_time, r.launch_id
            ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
        ) AS age
    FROM (SELECT case_id, verdict, since FROM deciding_tracks WHERE verdict <> 'stable' AND failures > 0) AS failing
    JOIN case_outcomes r ON failing.case_id = r.case_id
    LEFT ANTI JOIN incidents ON r.launch_id = incidents.launch_id AND r.environment = incidents.environment
    WHERE counted AND outcome IS NOT NULL AND (on_main OR outcome = 'pass')
)
WHERE age <= $verdict_window AND (failed AND launch_time < since) IS NOT TRUE
