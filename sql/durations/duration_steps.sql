-- The rows of `timed_passes`, with the run of each track at which its time rose most clearly.
--
-- Each run is tried as the first slow one.
WITH splits AS (
    SELECT
        *,
        count(*) OVER track AS runs,
        CAST(sum(smooth) OVER later AS DOUBLE) / age AS mean_after,
        CAST(sum(smooth) OVER track - sum(smooth) OVER later AS DOUBLE) / NULLIF(count(*) OVER track - age, 0) AS mean_before
    FROM timed_passes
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
)

SELECT
    *,
    age <= max(CASE WHEN is_step THEN age END) OVER track AS is_after,
    max(CASE WHEN is_step THEN (mean_after + mean_before) / 2 END) OVER track AS middle
FROM best
WINDOW track AS (PARTITION BY case_id, environment, on_main)
