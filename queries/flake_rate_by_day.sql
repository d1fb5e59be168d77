-- The share of executions that passed only on retry, by day, against the project's target.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @filters
SELECT
    date, executions, flaky_runs,
    per_execution(flaky_runs, executions) AS flake_rate,
    per_execution(passes, executions) AS success_rate,
    target_flake_rate,
    per_execution(flaky_runs, executions) > target_flake_rate AS above_target
FROM chosen_days()
CROSS JOIN (SELECT target_flake_rate FROM settings)
ORDER BY date
