-- One row per recent pass that has a duration, with its `age` among its track's passes.
WITH paces AS (
    SELECT launch_id AS paced_id, environment AS paced_environment, timed_passes - 1 AS others, pace
    FROM launch_totals
),
-- `level` is the logarithm of the time, less that of the launch's other cases, which a slow machine slows too.
passes AS (
    SELECT
        case_id, environment, launch_time, launch_id, commit_sha, duration_ms,
        is_main(branch, $main_branches) AS on_main,
        CAST(1000 * (ln(duration_ms + 1.0) - CASE
            WHEN others >= 5 THEN 2 * ln(1 + GREATEST(pace - pace_share(duration_ms), 0) / 1000.0 / others) ELSE 0
        END) AS BIGINT) AS level
    FROM paces
    RIGHT JOIN counted_runs ON launch_id = paced_id AND environment = paced_environment
    WHERE outcome = 'pass' AND duration_ms IS NOT NULL
),
aged AS (
    SELECT
        *,
        count(*) OVER later AS age,
        COALESCE(lag(level) OVER later, level) AS level_before,
        COALESCE(lead(level) OVER later, lag(level) OVER later, level) AS level_after
    FROM passes
    WINDOW later AS (
        PARTITION BY case_id, environment, on_main ORDER BY launch_time, launch_id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
    )
)

-- The median of three removes a lone slow run, and leaves a step where it is.
SELECT *, GREATEST(LEAST(level_before, level), LEAST(GREATEST(level_before, level), level_after)) AS smooth
FROM aged
WHERE age <= $verdict_window
