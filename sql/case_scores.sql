-- One row per case, with the rule's columns as of its last check. An archived case is not
-- checked, so it keeps the figures it had, unflagged.
-- @materialize per_case
SELECT
    checks.case_id, suite, name, executions, passes, failures, flaky_score,
    flagged AND NOT archived_since AS flagged,
    flaky_runs, flake_rate, retries, retry_burden, retry_ms, first_attempt_failure_rate,
    archived, critical, last_seen_at, last_launch_id, last_environment,
    -- Any further column of `score_history` follows.
    checks.* EXCLUDE (
        case_id, suite, name, executions, passes, failures, flaky_score, flagged,
        flaky_runs, flake_rate, retries, retry_burden, retry_ms, first_attempt_failure_rate,
        launch_id, launch_time, environment, run_number, suspect
    )
FROM case_states
JOIN checks ON case_states.case_id = checks.case_id AND case_states.checked_run = checks.run_number
