-- One row per flake and each of the three closest others with which it fails far more often than chance would have it.
--
-- Cases broken by one commit also fail together, so only flakes are paired.
WITH partners AS (
    SELECT case_id AS partner_id, environment AS partner_environment, bit_set(array_agg(number)) AS partner_failed
    FROM cause_launches
    JOIN job_failures ON numbered_id = launch_id AND numbered_environment = environment
    WHERE on_main AND case_id IN (SELECT case_id FROM case_verdicts WHERE verdict = 'flaky' AND NOT gone)
    GROUP BY case_id, environment
    HAVING count(*) >= 5
),

-- A correlation is never above the cosine, and rises as failures are shared and fewer stray. So no other
-- partner can be among the closest: itself and three more.
candidates AS (
    SELECT
        case_id, main_failures AS own, CAST(main_runs AS DOUBLE) AS runs,
        unnest(similar_sets(failed_on_main, passed_on_main, others, 0.5, 4)) AS partner
    FROM cause_tracks
    JOIN (
        SELECT partner_environment, unnest(named_sets(array_agg(partner_id), array_agg(partner_failed))) AS others
        FROM partners
        GROUP BY partner_environment
    ) ON environment = partner_environment
    WHERE verdict = 'flaky' AND main_failures >= 5
),

-- Both are counted over the first one's runs, since the other may be older or younger.
pairs AS (
    SELECT case_id, partner.name AS partner_id, own, runs, partner.shared AS together, partner.shared + partner.stray AS theirs
    FROM candidates
),

correlations AS (
    SELECT *, (together * runs - own * theirs) / NULLIF(sqrt((runs - own) * (runs - theirs) * own * theirs), 0) AS phi
    FROM pairs
)

-- A suite has very many pairs, so the bar is five standard deviations.
SELECT *, ROW_NUMBER() OVER (PARTITION BY case_id ORDER BY phi DESC, together DESC, partner_id) AS closeness
FROM correlations
WHERE together >= 5 AND phi >= GREATEST(0.5, 5 / sqrt(runs)) AND case_id <> partner_id
QUALIFY closeness <= 3
