-- One row per run among the newest that the rule counts of each case: its window, and 25 at least. It reads no attempts.
SELECT
    case_id, launch_id, launch_time, environment, commit_sha, branch, outcome,
    retries, flaky_run, first_attempt_failed, retry_ms
FROM main_seen
RIGHT JOIN case_outcomes ON has_main = (branch IS NOT NULL)
WHERE is_scored(branch, has_main IS TRUE)
QUALIFY count(*) OVER (
    PARTITION BY case_id ORDER BY launch_time, launch_id, environment
    ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
) <= greatest($window, strip_runs())
