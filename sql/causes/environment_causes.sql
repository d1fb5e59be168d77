-- One row per case and environment in which it fails far more often than elsewhere.
WITH elsewhere AS (
    SELECT
        case_id, environment, runs, failures,
        SUM(runs) OVER (PARTITION BY case_id) - runs AS other_runs,
        SUM(failures) OVER (PARTITION BY case_id) - failures AS other_failures
    FROM cause_tracks
)

-- Four times the rate elsewhere, with a chi-squared of 10: chance gives that about once in 600.
SELECT
    case_id,
    'environment' AS cause,
    concat(
        'Failed ', failures, ' of ', runs, ' runs in ', COALESCE(NULLIF(environment, ''), 'the unnamed environment'),
        ', and ', other_failures, ' of ', other_runs, ' elsewhere.'
    ) AS evidence,
    'Compare that environment''s versions, locale, paths and resources with one where the case passes.' AS remedy
FROM elsewhere
WHERE failures >= 4
    AND failures * other_runs > 4 * other_failures * runs
    AND (runs + other_runs) * power(CAST(failures * other_runs - other_failures * runs AS DOUBLE), 2)
        >= 10.0 * runs * other_runs * (failures + other_failures) * (runs + other_runs - failures - other_failures)
