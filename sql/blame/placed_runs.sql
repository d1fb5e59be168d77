-- One row per case run in which an attempt failed, with its `place` among the case's results in that environment:
-- those on main branches, or else those on its `side` branch. `main_place` counts the former up to this run.
--
-- The store gives these rows without reading the others: see `scan/failures.rs`.
WITH results AS (
    SELECT
        case_id, launch_id, environment, outcome, flaky_run, side, retries,
        CAST(row_number() OVER (PARTITION BY case_id, environment, side ORDER BY launch_time, launch_id) AS BIGINT) AS place,
        count(*) OVER (PARTITION BY case_id, environment, side) AS last_place,
        sum(CAST(side IS NULL AS BIGINT)) OVER (
            PARTITION BY case_id, environment ORDER BY launch_time, launch_id ROWS UNBOUNDED PRECEDING
        ) AS main_place,
        (commit_sha <> '' AND bool_or(outcome = 'pass') OVER (PARTITION BY case_id, environment, commit_sha)) IS TRUE AS commit_passed
    FROM (
        -- A rebuild of an outdated commit neither ends nor extends a streak on main.
        SELECT launch_id AS its_id, environment AS its_environment, CASE WHEN outdated OR NOT on_main THEN COALESCE(branch, '') END AS side
        FROM launch_index
    )
    JOIN case_outcomes ON its_id = launch_id AND its_environment = environment
    WHERE outcome IS NOT NULL
)

SELECT * FROM results WHERE outcome = 'fail' OR flaky_run
