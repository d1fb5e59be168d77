-- The cases that were retried within their window, those that cost the most time first.
--
-- @param limit integer = null -- at most this many cases
-- @param all boolean = false -- also cases that are gone or were never merged
-- @param label text = null -- only cases that have run with this label: KEY=VALUE, or KEY
SELECT case_id, suite, name, executions, retries, retry_burden, retry_ms, flake_rate
FROM case_scores
WHERE retries > 0 AND NOT archived AND ($all OR case_id NOT IN (SELECT case_id FROM absent_cases))
    AND ran_with_label(case_scores.case_id, $label)
ORDER BY retry_ms DESC, retry_burden DESC, suite, name
LIMIT $limit
