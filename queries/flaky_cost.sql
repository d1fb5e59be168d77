-- What each flaky case has cost, the costliest first: the launches that it alone made red, the pull
-- requests that it failed, the re-runs of a job that followed its failure, and the CI time in its retries
-- and those re-runs.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @param all boolean = false -- also cases that are gone, archived or were never merged
-- @param limit integer = null -- at most this many cases
-- @filters
SELECT case_id, suite, name, red_launches, pull_requests, reruns, retries, retry_ms, rerun_ms, ci_ms, verdict, owners
FROM chosen_costs()
WHERE (verdict = 'flaky' OR rescued_runs > 0) AND ($all OR NOT absent)
ORDER BY red_launches DESC, ci_ms DESC, retries DESC, flake_chance DESC NULLS LAST, suite, name
LIMIT $limit
