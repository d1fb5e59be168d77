-- The headline figures: rates over a range of days, and the present counts of cases and defects.
--
-- @param days integer = 30 -- the days to cover, ending with the project's newest launch
WITH period AS (
    -- Each day's rate weighs as much as its executions.
    SELECT
        min(date) AS first_day, max(date) AS last_day,
        coalesce(sum(executions), 0) AS executions,
        coalesce(sum(flaky_runs), 0) AS flaky_runs,
        coalesce(sum(retries), 0) AS retries,
        coalesce(sum(retry_ms), 0) AS retry_ms,
        sum(flake_rate * executions) / nullif(sum(executions), 0) AS flake_rate,
        sum(success_rate * executions) / nullif(sum(executions), 0) AS success_rate,
        sum(retry_burden * executions) / nullif(sum(executions), 0) AS retry_burden,
        sum(first_attempt_failure_rate * executions) / nullif(sum(executions), 0) AS first_attempt_failure_rate
    FROM daily_metrics
    WHERE CAST(date AS INTEGER) > (SELECT CAST(max(date) AS INTEGER) FROM daily_metrics) - $days
),

cases AS (
    SELECT count(*) AS cases, count(CASE WHEN flagged THEN 1 END) AS flagged_cases
    FROM case_scores
    WHERE NOT archived AND case_id NOT IN (SELECT case_id FROM absent_cases)
)

SELECT *
FROM period
CROSS JOIN (SELECT target_flake_rate FROM settings)
CROSS JOIN cases
CROSS JOIN (SELECT count(*) AS open_defects FROM defects WHERE status = 'open')
