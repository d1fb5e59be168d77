-- One row per flake and other flake with which it fails far more often than chance would have it.
--
-- Cases broken by one commit also fail together, so only flakes are paired.
WITH flakes AS (
    SELECT *, GREATEST(5, main_failures / 4) AS fewest FROM cause_tracks WHERE verdict = 'flaky' AND main_failures >= 5
),

partners AS (
    SELECT case_id AS partner_id, environment AS partner_environment, bit_set(array_agg(number)) AS partner_failed
    FROM cause_launches
    JOIN job_failures ON numbered_id = launch_id AND numbered_environment = environment
    WHERE on_main AND case_id IN (SELECT case_id FROM case_verdicts WHERE verdict = 'flaky' AND NOT gone)
    GROUP BY case_id, environment
    HAVING count(*) >= 5
),

-- Both are counted over the first one's runs, since the other may be older or younger. The correlation
-- that it takes is out of reach unless over a quarter of the failures are shared.
pairs AS (
    SELECT
        case_id, partner_id, main_failures AS own, CAST(main_runs AS DOUBLE) AS runs,
        shared_bits(failed_on_main, partner_failed) AS together,
        shared_bits(failed_on_main, partner_failed) + shared_bits(passed_on_main, partner_failed) AS theirs
    FROM flakes
    JOIN partners ON environment = partner_environment AND shared_bits(failed_on_main, partner_failed) >= fewest
),

correlations AS (
    SELECT *, (together * runs - own * theirs) / NULLIF(sqrt((runs - own) * (runs - theirs) * own * theirs), 0) AS phi
    FROM pairs
)

-- A suite has very many pairs, so the bar is five standard deviations.
SELECT *, ROW_NUMBER() OVER (PARTITION BY case_id ORDER BY phi DESC, together DESC, partner_id) AS closeness
FROM correlations
WHERE phi >= GREATEST(0.5, 5 / sqrt(runs)) AND case_id <> partner_id
