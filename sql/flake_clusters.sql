-- One row per flake that seems to share its cause with others, so that one fix ends them all: they have one
-- culprit, fail together, or fail with one uncommon message. `cluster_id` is the least of their ids.
WITH links AS (
    SELECT
        case_id, concat('culprit ', other_case_id, other_suite) AS link, 1 AS weakness,
        concat('Their outcome depends on ', COALESCE('"' || other_name || '"', 'the suite "' || other_suite || '"'), '.') AS evidence
    FROM culprits
    UNION ALL
    SELECT case_id, concat('message ', signature) AS link, 2 AS weakness, concat('They fail with: ', signature) AS evidence
    FROM message_links
    UNION ALL
    SELECT
        unnest([case_id, partner_id]) AS case_id, concat(LEAST(case_id, partner_id), GREATEST(case_id, partner_id)) AS link,
        3 AS weakness, 'They fail in the same launches.' AS evidence
    FROM companions
),

shared AS (
    SELECT v.case_id, suite, name, link, weakness, links.evidence, min(v.case_id) OVER (PARTITION BY link) AS least_id
    FROM case_verdicts v
    JOIN links ON v.case_id = links.case_id
    WHERE NOT gone
    QUALIFY min(v.case_id) OVER (PARTITION BY link) <> max(v.case_id) OVER (PARTITION BY link)
),

-- The least id spreads over three links. Flakes that lie further apart are no cluster.
once AS (SELECT *, min(least_id) OVER (PARTITION BY case_id) AS once_id FROM shared),
across AS (SELECT *, min(once_id) OVER (PARTITION BY link) AS across_id FROM once),
twice AS (SELECT *, min(across_id) OVER (PARTITION BY case_id) AS twice_id FROM across),
further AS (SELECT *, min(twice_id) OVER (PARTITION BY link) AS further_id FROM twice),

members AS (
    SELECT min(further_id) AS cluster_id, case_id, suite, name, first_value(evidence ORDER BY weakness, evidence) AS evidence
    FROM further
    GROUP BY case_id, suite, name
)

SELECT cluster_id, count(*) OVER (PARTITION BY cluster_id) AS cases, case_id, suite, name, evidence
FROM members
QUALIFY cases > 1
