-- One row per UTC day, over that day's case runs on the branches that count. It reads rollups, and no attempts.
-- @materialize stored
WITH totals AS (
    SELECT
        date,
        sum(passed + failed) AS executions, sum(passed) AS passes, sum(flaky_runs) AS flaky_runs,
        sum(retries) AS retries, sum(retry_ms) AS retry_ms,
        sum(first_attempt_failures) AS first_attempt_failures
    FROM launch_totals
    WHERE is_counted(branch)
    GROUP BY date
)

SELECT
    *,
    per_execution(flaky_runs, executions) AS flake_rate,
    per_execution(retries, executions) AS retry_burden,
    per_execution(first_attempt_failures, executions) AS first_attempt_failure_rate,
    per_execution(passes, executions) AS success_rate
FROM totals
