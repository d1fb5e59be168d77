-- One row per failed run from which causes are drawn, and one for all the passes of a track, with the time of the first.
-- Those runs are the verdict's window of each case that is not stable, less the failures that ended before the
-- present ones began. As in the verdict, incidents and failures on side branches are no evidence.
WITH failing AS (
    SELECT case_id AS failing_id, verdict, since FROM deciding_tracks WHERE verdict <> 'stable' AND failures > 0
),

windows AS (
    SELECT *
    FROM (
        SELECT case_id, track, on_main, number, outcome = 'fail' OR flaky_run AS failed
        FROM cause_launches
        JOIN (SELECT case_id, launch_id, environment, outcome, flaky_run FROM failing JOIN case_outcomes ON failing_id = case_id) AS runs
            ON numbered_id = launch_id AND numbered_environment = environment
        WHERE outcome = 'pass' OR on_main AND outcome = 'fail'
    )
    QUALIFY row_number() OVER (PARTITION BY case_id, track ORDER BY number) <= $verdict_window
),

folded AS (
    SELECT
        case_id, track AS its_track, max(number) AS oldest, bool_or(failed) AS failed, count(*) AS runs,
        bit_set(array_agg(number) FILTER (WHERE on_main AND NOT failed)) AS passed_in
    FROM windows
    GROUP BY case_id, track, number * CAST(failed AS BIGINT)
)

SELECT case_id, numbered_id AS launch_id, numbered_environment AS environment, launch_time, on_main, number, verdict, failed, runs, passed_in
FROM failing
JOIN (SELECT * FROM cause_launches JOIN folded ON track = its_track AND number = oldest) AS dated ON failing_id = case_id
WHERE (failed AND launch_time < since) IS NOT TRUE
