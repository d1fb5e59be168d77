-- The rows of `timed_passes`, with the run of each track at which its time rose most clearly, if that was by `slower_percent()`.
--
-- Each run is tried as the first slow one.
WITH splits AS (
    SELECT
        *,
        count(*) OVER whole AS runs,
        CAST(sum(smooth) OVER later AS DOUBLE) / age AS mean_after,
        CAST(sum(smooth) OVER whole - sum(smooth) OVER later AS DOUBLE) / NULLIF(count(*) OVER whole - age, 0) AS mean_before
    FROM timed_passes
    WINDOW
        later AS (PARTITION BY case_id, track ORDER BY number ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
        whole AS (PARTITION BY case_id, track ORDER BY number ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
),
fits AS (
    SELECT
        *,
        CASE WHEN LEAST(age, runs - age) >= context_runs()
            THEN (mean_after - mean_before) * sqrt(CAST(age * (runs - age) AS DOUBLE)) END AS fit
    FROM splits
),
best AS (
    SELECT *, fit = max(fit) OVER (PARTITION BY case_id, track) AND mean_after - mean_before >= 1000 * ln(slower_ratio()) AS is_step FROM fits
)

SELECT
    *,
    age <= max(CASE WHEN is_step THEN age END) OVER whole AS is_after,
    max(CASE WHEN is_step THEN (mean_after + mean_before) / 2 END) OVER whole AS middle
FROM best
WINDOW whole AS (PARTITION BY case_id, track)
