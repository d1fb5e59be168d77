-- Each owner's cases, their flake rate over the rule's window, and what their flakes have cost. The
-- owner `none` has the cases that no rule gives one. A case with two owners counts for both.
--
-- @param days integer = 30 -- without `since`, the days of cost to count, ending with the project's newest launch
-- @filters
WITH costs AS (
    SELECT case_id, red_launches, reruns, ci_ms FROM chosen_costs() WHERE verdict = 'flaky' OR rescued_runs > 0
)

SELECT
    o.owner,
    count(*) AS cases,
    count(CASE WHEN verdict = 'flaky' THEN 1 END) AS flaky_cases,
    count(CASE WHEN verdict = 'broken' THEN 1 END) AS broken_cases,
    per_execution(sum(flaky_runs), sum(executions)) AS flake_rate,
    COALESCE(sum(red_launches), 0) AS red_launches,
    COALESCE(sum(reruns), 0) AS reruns,
    COALESCE(sum(ci_ms), 0) AS ci_ms
FROM cases_by_owner o
JOIN case_verdicts v ON o.case_id = v.case_id
JOIN case_scores s ON o.case_id = s.case_id
LEFT JOIN costs ON o.case_id = costs.case_id
WHERE NOT (gone OR unmerged OR archived) AND ($owner IS NULL OR o.owner = $owner) AND chosen_kind(o.case_id)
GROUP BY o.owner
ORDER BY red_launches DESC, ci_ms DESC, flaky_cases DESC, o.owner
