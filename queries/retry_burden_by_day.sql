-- Retries for each execution, and the time spent on them, by day.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @filters
SELECT date, executions, retries, per_execution(retries, executions) AS retry_burden, retry_ms
FROM chosen_days()
ORDER BY date
