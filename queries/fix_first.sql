-- The flakes to fix, by cost, with critical cases first. A confirmed fix leaves the list, and `fix` marks any
-- other. Broken cases are in `broken_cases`.
--
-- @param days integer = 30 -- without `since`, the days of cost to count, ending with the project's newest launch
-- @param by text IN (case, cluster) = 'case' -- with cluster, flakes that share a cause are one row, under the costliest
-- @filters
-- @tool
WITH flakes AS (
    SELECT
        a.case_id, suite, name, critical, verdict, owners, last_run_at,
        COALESCE(red_launches, 0) AS red_launches, COALESCE(pull_requests, 0) AS pull_requests,
        COALESCE(reruns, 0) AS reruns, COALESCE(ci_ms, 0) AS ci_ms, flake_chance, COALESCE(red_share, 0) AS red_share,
        COALESCE(failed_launches, 0) AS failed_launches, fix
    FROM active_cases a
    LEFT JOIN chosen_costs() c ON a.case_id = c.case_id
    LEFT JOIN owner_lists() o ON a.case_id = o.case_id
    WHERE (open_flake OR critical AND verdict <> 'broken' AND fix IS DISTINCT FROM 'confirmed')
        AND chosen_owner(a.case_id) AND chosen_verdict(a.case_id, 'flaky')
)

SELECT * FROM (
    SELECT *, 1 AS cases, CAST(case_id AS TEXT) AS case_ids, CAST(NULL AS TEXT) AS cluster FROM flakes WHERE $by = 'case'
    UNION ALL
    -- A cluster's cases share failed launches, pull requests and re-runs, so of those it has at least the greatest count.
    SELECT
        case_id, suite, name, critical, verdict, owners, last_run_at,
        sum(red_launches) OVER cluster AS red_launches, max(pull_requests) OVER cluster AS pull_requests,
        max(reruns) OVER cluster AS reruns, sum(ci_ms) OVER cluster AS ci_ms, flake_chance,
        round(sum(red_share) OVER cluster, 6) AS red_share, max(failed_launches) OVER cluster AS failed_launches, fix,
        count(*) OVER cluster AS cases, array_to_string(array_sort(array_agg(case_id) OVER cluster), ',') AS case_ids,
        CASE WHEN count(*) OVER cluster > 1 THEN CAST(evidence AS TEXT) END AS cluster
    FROM (
        SELECT flakes.*, COALESCE(cluster_id, flakes.case_id) AS cluster_id, evidence
        FROM flakes
        LEFT JOIN flake_clusters c ON flakes.case_id = c.case_id
    )
    WHERE $by = 'cluster'
    WINDOW cluster AS (PARTITION BY cluster_id)
    QUALIFY row_number() OVER (PARTITION BY cluster_id ORDER BY critical DESC, red_share DESC, ci_ms DESC, suite, name) = 1
)
ORDER BY critical DESC, red_share DESC, ci_ms DESC, failed_launches DESC, flake_chance DESC NULLS LAST, suite, name
