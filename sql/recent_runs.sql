-- One row per counted run among each case's newest: the rule's window, and 25 at least. It reads no attempts.
SELECT
    case_id, launch_id, launch_time, environment, commit_sha, branch, outcome,
    retries, flaky_run, first_attempt_failed, retry_ms
FROM case_outcomes
WHERE counted
QUALIFY count(*) OVER (
    PARTITION BY case_id ORDER BY launch_time, launch_id, environment
    ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
) <= greatest($window, strip_runs())
