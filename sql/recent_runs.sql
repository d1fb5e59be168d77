-- One row per counted run among each case's newest: at least the rule's window. It reads no attempts.
SELECT
    case_id, launch_id, launch_time, environment, commit_sha, branch, outcome,
    retries, flaky_run, first_attempt_failed, retry_ms
FROM carried_runs
WHERE is_counted(branch)
