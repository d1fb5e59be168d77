-- What each case's flakes cost in a period, the costliest first, whatever has become of the case since:
-- the launches that it alone made red, its share of those that only flakes made red, the pull requests that it
-- failed, the re-runs of a job that followed, and the CI time in its retries and those re-runs.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @param all boolean = false -- also cases that are flaky now and cost nothing then
-- @param limit integer = null -- at most this many cases
-- @filters
SELECT
    p.case_id, p.suite, p.name, COALESCE(red_launches, 0) AS red_launches, COALESCE(pull_requests, 0) AS pull_requests,
    COALESCE(reruns, 0) AS reruns, COALESCE(retries, 0) AS retries, COALESCE(retry_ms, 0) AS retry_ms,
    COALESCE(rerun_ms, 0) AS rerun_ms, COALESCE(ci_ms, 0) AS ci_ms, verdict, owners,
    COALESCE(red_share, 0) AS red_share, COALESCE(failed_launches, 0) AS failed_launches, COALESCE(flakes, 0) AS flakes
FROM case_paths p
LEFT JOIN chosen_costs() c ON p.case_id = c.case_id
LEFT JOIN case_verdicts v ON p.case_id = v.case_id
LEFT JOIN owner_lists() o ON p.case_id = o.case_id
WHERE (c.case_id IS NOT NULL OR $all AND verdict = 'flaky' AND chosen_verdict(p.case_id, verdict)) AND chosen_owner(p.case_id)
ORDER BY red_share DESC, ci_ms DESC, failed_launches DESC, flakes DESC, p.suite, p.name
LIMIT $limit
