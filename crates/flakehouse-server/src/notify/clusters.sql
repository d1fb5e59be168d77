-- One row per flake that is in a cluster, with the issues of that cluster's cases.
SELECT c.case_id, cluster_id, evidence, array_agg(issue_url) OVER (PARTITION BY cluster_id) AS issue_urls
FROM flake_clusters c
LEFT JOIN case_issues i ON c.case_id = i.case_id
