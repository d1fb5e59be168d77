-- One row per case run: a case's one result in a launch. That result is the last attempt that
-- has an outcome or, if none has, the last attempt.
WITH counted_once AS (
    -- Two uploads of one attempt are no retry. The gravest status stands.
    SELECT
        case_id, launch_id, environment, run_attempt, attempt,
        min(suite) AS suite, min(name) AS name, min(launch_time) AS launch_time,
        max(commit_sha) AS commit_sha, max(branch) AS branch, min(source) AS source, max(url) AS url,
        last_value(status ORDER BY gravity(status)) AS status,
        max(duration_ms) AS duration_ms, max(message) AS message, max(file) AS file,
        first_value(labels ORDER BY labels) AS labels
    FROM aliased_attempts
    GROUP BY case_id, launch_id, environment, run_attempt, attempt
),

judged AS (
    SELECT *, has_outcome(status) AS executed, is_failure(status) AS failed
    FROM counted_once
),

folded AS (
    SELECT
        case_id, launch_id, environment,
        min(suite) AS suite, min(name) AS name, min(launch_time) AS launch_time,
        max(commit_sha) AS commit_sha, max(branch) AS branch, min(source) AS source, max(url) AS url,
        last_value(status ORDER BY executed, run_attempt, attempt) AS status,
        last_value(duration_ms ORDER BY executed, run_attempt, attempt) AS duration_ms,
        last_value(labels ORDER BY executed, run_attempt, attempt) AS labels,
        first_value(failed ORDER BY executed DESC, run_attempt, attempt) AS first_attempt_failed,
        last_value(message ORDER BY failed, run_attempt, attempt) AS message,
        max(file) AS file_path,
        bool_or(failed) AS any_failed,
        count(*) FILTER (WHERE executed) AS executions,
        sum(duration_ms) FILTER (WHERE executed) AS executed_ms
    FROM judged
    GROUP BY case_id, launch_id, environment
)

SELECT
    case_id, suite, name,
    launch_id, launch_time, environment, commit_sha, branch, source, url,
    status,
    CASE WHEN status = 'passed' THEN 'pass' WHEN executions > 0 THEN 'fail' END AS outcome,
    greatest(executions - 1, 0) AS retries,
    status = 'passed' AND any_failed AS flaky_run,
    first_attempt_failed,
    duration_ms,
    CASE WHEN executions > 1 THEN coalesce(executed_ms, 0) - coalesce(duration_ms, 0) ELSE 0 END AS retry_ms,
    CASE WHEN any_failed THEN message END AS failure_message,
    file_path,
    labels
FROM folded
