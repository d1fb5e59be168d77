-- The cases that failed and were retried within their window, those that cost the most time first. A case
-- that only ran again with its job is not listed: `flaky_cost` gives that time to the one that failed.
--
-- @param limit integer = null -- at most this many cases
-- @param all boolean = false -- also cases that are gone or were never merged
-- @filters
SELECT case_id, suite, name, executions, retries, retry_burden, retry_ms, flake_rate
FROM case_scores
WHERE retries > 0 AND failures + flaky_runs > 0 AND NOT archived
    AND ($all OR case_id NOT IN (SELECT case_id FROM absent_cases))
    AND chosen_case(case_scores.case_id)
ORDER BY retry_ms DESC, retry_burden DESC, suite, name
LIMIT $limit
