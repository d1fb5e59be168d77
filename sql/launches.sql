-- One row per launch. It reads the rollups that a refresh keeps, and no attempts.
-- @materialize stored
SELECT
    totals.launch_id, launch_time, totals.environment, commit_sha, branch, source, url,
    cases, passed, failed, cases - passed - failed AS skipped, flaky_runs, retries, retry_ms,
    first_attempt_failures > 0 AS first_attempt_red,
    failed > 0 AS final_red,
    coalesce(flaky_cases, 0) AS flaky_cases,
    coalesce(newly_failed, 0) AS newly_failed
FROM launch_totals AS totals
LEFT JOIN launch_checks ON totals.launch_id = launch_checks.launch_id AND totals.environment = launch_checks.environment
