-- The flakes that still run, by cost, with critical cases first. Broken cases are in `broken_cases`.
--
-- @param days integer = 30 -- without `since`, the days of cost to count, ending with the project's newest launch
-- @filters
SELECT
    case_id, suite, name, critical, verdict, owners, last_run_at,
    red_launches, pull_requests, reruns, ci_ms, flake_chance
FROM chosen_costs()
-- A flag on a stable case is a regression that has been mended.
WHERE NOT absent AND (critical OR verdict = 'flaky' OR lately_retried OR flagged AND verdict = 'unknown')
ORDER BY critical DESC, red_launches DESC, ci_ms DESC, retries DESC, flake_chance DESC NULLS LAST, suite, name
