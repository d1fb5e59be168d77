-- One row per failed run in the verdict's window of a track, and one for all its passes, with the launch of the first.
-- As in the verdict, incidents and failures on side branches are no evidence.
--
-- The store gives these rows, for any case, without a row for each pass: see `scan/windows.rs`.
WITH windows AS (
    SELECT *
    FROM (
        SELECT case_id, track, on_main, number, outcome = 'fail' OR flaky_run AS failed
        FROM cause_launches
        JOIN (SELECT case_id, launch_id, environment, outcome, flaky_run FROM failing_cases JOIN case_outcomes ON failing_id = case_id) AS runs
            ON numbered_id = launch_id AND numbered_environment = environment
        WHERE outcome = 'pass' OR on_main AND outcome = 'fail'
    )
    QUALIFY row_number() OVER (PARTITION BY case_id, track ORDER BY number) <= $verdict_window
),

folded AS (
    SELECT
        case_id, track AS its_track, max(number) AS oldest, bool_or(failed) AS failed, count(*) AS runs,
        array_agg(number) FILTER (WHERE on_main AND NOT failed) AS passed_in
    FROM windows
    GROUP BY case_id, track, number * CAST(failed AS BIGINT)
)

SELECT case_id, numbered_id AS launch_id, numbered_environment AS environment, launch_time, on_main, failed, number, runs, passed_in
FROM cause_launches
JOIN folded ON track = its_track AND number = oldest
