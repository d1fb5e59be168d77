-- The flakes to fix, by cost, with critical cases first. A confirmed fix leaves the list, and `fix` marks any
-- other. Broken cases are in `broken_cases`.
--
-- @param days integer = 30 -- without `since`, the days of cost to count, ending with the project's newest launch
-- @filters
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
ORDER BY critical DESC, red_share DESC, ci_ms DESC, failed_launches DESC, flake_chance DESC NULLS LAST, suite, name
