-- One row per recent pass that has a duration, with its `age` among its track's passes.
--
-- `level` is the logarithm of the time, less that of the launch's other cases, which a slow machine slows too.
-- `scan/slowing.rs` counts on this reading no more of a track than its window and the pass before.
WITH passes AS (
    SELECT case_id, track, number, duration_ms, CAST(1000 * ln((duration_ms + 1.0) / root / root) AS BIGINT) AS level
    FROM (
        SELECT case_id, track, number, duration_ms, 1 + GREATEST(pace - pace_share(duration_ms), 0) / others AS root
        FROM timed_launches
        JOIN case_runs ON launch_id = timed_id AND environment = timed_environment
        WHERE outcome = 'pass' AND duration_ms IS NOT NULL
    )
),
aged AS (
    SELECT
        *,
        count(*) OVER later AS age,
        COALESCE(lag(level) OVER later, level) AS level_before,
        COALESCE(lead(level) OVER later, lag(level) OVER later, level) AS level_after
    FROM passes
    WINDOW later AS (PARTITION BY case_id, track ORDER BY number ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
)

-- The median of three removes a lone slow run, and leaves a step where it is.
SELECT *, GREATEST(LEAST(level_before, level), LEAST(GREATEST(level_before, level), level_after)) AS smooth
FROM aged
WHERE age <= $verdict_window
