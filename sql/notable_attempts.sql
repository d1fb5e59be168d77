-- One row per attempt that failed, or came after another. A pass at the first try of a job's first
-- run neither costs nor explains anything.
-- @materialize indexed
SELECT
    case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, url,
    run_attempt, attempt, status, duration_ms, message
FROM aliased_attempts
WHERE (status <> 'passed' OR attempt > 1 OR run_attempt > 1) AND has_outcome(status)
