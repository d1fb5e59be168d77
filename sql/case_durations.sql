-- One row per case, with the time that its last 50 passes took, and whether it has become slower for
-- good. The figures are of one environment: that in which it slowed most, or else its slowest.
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
),
-- The median of three removes a lone slow run, and leaves a step where it is.
smoothed AS (
    SELECT *, GREATEST(LEAST(level_before, level), LEAST(GREATEST(level_before, level), level_after)) AS smooth
    FROM aged
    WHERE age <= $verdict_window
),
-- Each run is tried as the first slow one.
splits AS (
    SELECT
        *,
        count(*) OVER track AS runs,
        CAST(sum(smooth) OVER later AS DOUBLE) / age AS mean_after,
        CAST(sum(smooth) OVER track - sum(smooth) OVER later AS DOUBLE) / NULLIF(count(*) OVER track - age, 0) AS mean_before
    FROM smoothed
    WINDOW
        later AS (PARTITION BY case_id, environment, on_main ORDER BY launch_time, launch_id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
        track AS (PARTITION BY case_id, environment, on_main ORDER BY launch_time, launch_id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
),
fits AS (
    SELECT
        *,
        CASE WHEN LEAST(age, runs - age) >= context_runs()
            THEN (mean_after - mean_before) * sqrt(CAST(age * (runs - age) AS DOUBLE)) END AS fit
    FROM splits
),
best AS (
    SELECT *, fit = max(fit) OVER (PARTITION BY case_id, environment, on_main) AS is_step FROM fits
),
sided AS (
    SELECT
        *,
        age <= max(CASE WHEN is_step THEN age END) OVER track AS is_after,
        max(CASE WHEN is_step THEN (mean_after + mean_before) / 2 END) OVER track AS middle
    FROM best
    WINDOW track AS (PARTITION BY case_id, environment, on_main)
),
tracks AS (
    SELECT
        case_id, environment, on_main, max(launch_time) AS last_run_at,
        count(CASE WHEN age <= 50 THEN 1 END) AS runs,
        median(CASE WHEN age <= 50 THEN CAST(duration_ms AS DOUBLE) END) AS median_ms,
        percentile_cont(CASE WHEN age <= 50 THEN CAST(duration_ms AS DOUBLE) END, 0.95) AS p95_ms,
        median(CASE WHEN NOT is_after THEN CAST(duration_ms AS DOUBLE) END) AS before_ms,
        median(CASE WHEN is_after THEN CAST(duration_ms AS DOUBLE) END) AS after_ms,
        max(CASE WHEN is_step THEN mean_after - mean_before END) AS rise,
        max(CASE WHEN is_step THEN commit_sha END) AS step_commit,
        max(CASE WHEN is_step THEN launch_time END) AS step_time,
        bool_or(is_step AND smooth > middle) AND bool_or(age <= 3 AND smooth > middle) AS spans,
        count(*) AS total,
        count(CASE WHEN is_after THEN 1 END) AS after,
        count(CASE WHEN level > middle THEN 1 END) AS slow,
        count(CASE WHEN level > middle AND is_after THEN 1 END) AS slow_after
    FROM sided
    GROUP BY case_id, environment, on_main
),
-- It takes 30% and 50 ms more, also against the other cases, in four runs of five since the step.
-- Noise seldom parts slow runs from quick ones so well: chi-squared is 30, or near the most that few runs allow.
judged AS (
    SELECT
        *,
        (on_main AND spans AND rise >= 1000 * ln(1.3) AND after_ms >= GREATEST(1.3 * before_ms, before_ms + 50)
            AND 5 * slow_after >= 4 * after
            AND total * power(CAST(slow_after * total - slow * after AS DOUBLE), 2)
                >= LEAST(30, 0.65 * total) * after * (total - after) * slow * (total - slow)
        ) IS TRUE AS slower,
        lapses_at(last_run_at, true) > epoch_seconds(max(last_run_at) OVER (PARTITION BY case_id, on_main)) AS live
    FROM tracks
),
shown AS (
    SELECT *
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
    CASE WHEN slower THEN step_commit END AS first_slow_commit,
    CASE WHEN slower THEN step_time END AS slower_since
FROM case_paths
LEFT JOIN shown ON case_paths.case_id = shown.case_id
