-- One row per case, with the time that its last 50 passes took, and whether it has become slower for
-- good. The figures are of one environment: that in which it slowed most, or else its slowest.
WITH tracks AS (
    SELECT
        case_id, max(number) AS last_number,
        count(CASE WHEN age <= 50 THEN 1 END) AS runs,
        median(CASE WHEN age <= 50 THEN CAST(duration_ms AS DOUBLE) END) AS median_ms,
        percentile_cont(CASE WHEN age <= 50 THEN CAST(duration_ms AS DOUBLE) END, 0.95) AS p95_ms,
        median(CASE WHEN NOT is_after THEN CAST(duration_ms AS DOUBLE) END) AS before_ms,
        median(CASE WHEN is_after THEN CAST(duration_ms AS DOUBLE) END) AS after_ms,
        max(CASE WHEN is_step THEN mean_after - mean_before END) AS rise,
        max(CASE WHEN is_step THEN number END) AS step_number,
        bool_or(is_step AND smooth > middle) AND bool_or(age <= 3 AND smooth > middle) AS spans,
        count(*) AS total,
        count(CASE WHEN is_after THEN 1 END) AS after,
        count(CASE WHEN level > middle THEN 1 END) AS slow,
        count(CASE WHEN level > middle AND is_after THEN 1 END) AS slow_after
    FROM duration_steps
    GROUP BY case_id, track
),
-- It takes that much longer, also against the other cases, in four runs of five since the step.
-- Noise seldom parts slow runs from quick ones so well: chi-squared is 30, or near the most that few runs allow.
judged AS (
    SELECT
        *,
        (on_main AND spans AND after_ms >= GREATEST(slower_ratio() * before_ms, before_ms + slower_ms())
            AND 5 * slow_after >= 4 * after
            AND total * power(CAST(slow_after * total - slow * after AS DOUBLE), 2)
                >= LEAST(30, 0.65 * total) * after * (total - after) * slow * (total - slow)
        ) IS TRUE AS slower,
        -- For this, `scan/slowing.rs` keeps the newest pass of each track that it rules out.
        lapses_at(last_run_at, true) > epoch_seconds(max(last_run_at) OVER (PARTITION BY case_id, on_main)) AS live
    FROM (SELECT number, timed_environment AS environment, on_main, timed_at AS last_run_at FROM timed_launches) AS last_launches
    JOIN tracks ON number = last_number
),
shown AS (
    SELECT * EXCLUDE (number, on_main)
    FROM judged
    QUALIFY row_number() OVER (
        PARTITION BY case_id
        ORDER BY on_main DESC, live DESC, CASE WHEN slower THEN rise END DESC NULLS LAST, median_ms DESC, environment
    ) = 1
)
SELECT
    case_paths.case_id, suite, name, environment, COALESCE(runs, 0) AS runs, median_ms, p95_ms,
    slower IS TRUE AS slower,
    CASE WHEN slower THEN before_ms END AS before_ms,
    CASE WHEN slower THEN after_ms END AS after_ms,
    CASE WHEN slower THEN timed_commit END AS first_slow_commit,
    CASE WHEN slower THEN timed_at END AS slower_since
FROM case_paths
LEFT JOIN shown ON case_paths.case_id = shown.case_id
LEFT JOIN timed_launches ON step_number = timed_launches.number
