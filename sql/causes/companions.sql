-- One row per flake and other flake with which it fails far more often than chance would have it.
WITH numbered AS (
    SELECT launch_id AS numbered_id, environment AS numbered_environment,
        CAST(row_number() OVER (PARTITION BY environment ORDER BY launch_time DESC, launch_id DESC) AS BIGINT) AS number
    FROM launch_totals
    WHERE is_main(branch, $main_branches)
),

-- Cases broken by one commit also fail together, so only flakes are paired. Their launches are sets of
-- bits, which are quick to compare.
flakes AS (
    SELECT
        case_id, environment, count(*) AS runs, sum(CAST(failed AS BIGINT)) AS own,
        bit_set(array_agg(number)) AS ran, bit_set(array_agg(number) FILTER (WHERE failed)) AS own_failed
    FROM numbered
    JOIN cause_runs ON numbered_id = launch_id AND numbered_environment = environment
    WHERE verdict = 'flaky'
    GROUP BY case_id, environment
    HAVING sum(CAST(failed AS BIGINT)) >= 5
),

partners AS (
    SELECT case_id AS partner_id, environment AS partner_environment, bit_set(array_agg(number)) AS partner_failed
    FROM numbered
    JOIN job_failures ON numbered_id = launch_id AND numbered_environment = environment
    WHERE case_id IN (SELECT case_id FROM deciding_tracks WHERE verdict = 'flaky')
    GROUP BY case_id, environment
    HAVING count(*) >= 5
),

-- Both are counted over the first one's runs, since the other may be older or younger. The correlation
-- that it takes is out of reach unless over a quarter of the failures are shared.
pairs AS (
    SELECT
        case_id, partner_id, own, CAST(runs AS DOUBLE) AS runs,
        shared_bits(own_failed, partner_failed) AS together, shared_bits(ran, partner_failed) AS theirs
    FROM flakes
    JOIN partners ON environment = partner_environment AND shared_bits(own_failed, partner_failed) >= GREATEST(5, own / 4)
    WHERE case_id <> partner_id
),

correlations AS (
    SELECT *, (together * runs - own * theirs) / NULLIF(sqrt((runs - own) * (runs - theirs) * own * theirs), 0) AS phi
    FROM pairs
)

-- A suite has very many pairs, so the bar is five standard deviations.
SELECT *, ROW_NUMBER() OVER (PARTITION BY case_id ORDER BY phi DESC, together DESC, partner_id) AS closeness
FROM correlations
WHERE phi >= 0.5 AND phi * sqrt(runs) >= 5 AND partner_id IN (SELECT case_id FROM case_verdicts WHERE NOT gone)
