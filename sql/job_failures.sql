-- One row per case and run of a CI job in which an attempt of that case failed, with what followed:
-- its retries in the job, and the job's next run.
-- @materialize per_launch
WITH notable AS (
    SELECT
        case_id, launch_id, environment, run_attempt, attempt, min(launch_time) AS launch_time, max(branch) AS branch,
        bool_or(is_failure(status)) AS failed, COALESCE(max(duration_ms), 0) AS duration_ms
    FROM notable_attempts
    GROUP BY case_id, launch_id, environment, run_attempt, attempt
),
in_job AS (
    SELECT
        case_id, launch_id, environment, run_attempt, min(launch_time) AS launch_time, max(branch) AS branch,
        last_value(failed ORDER BY attempt) AS failed,
        last_value(duration_ms ORDER BY attempt) AS last_ms,
        sum(CAST(failed AS BIGINT)) AS failures,
        sum(duration_ms * CAST(failed AS BIGINT)) AS failed_ms,
        sum(duration_ms) AS duration_ms
    FROM notable
    GROUP BY case_id, launch_id, environment, run_attempt
),
jobs AS (
    SELECT
        launch_id AS job_launch_id, environment AS job_environment, run_attempt AS job_run,
        sum(CAST(failed AS BIGINT)) AS failed_cases,
        lead(sum(duration_ms)) OVER (PARTITION BY launch_id, environment ORDER BY run_attempt) AS next_job_ms
    FROM in_job
    GROUP BY launch_id, environment, run_attempt
)
SELECT
    case_id, launch_id, environment, launch_time, branch, run_attempt, failed, failed_cases,
    failures - CAST(failed AS BIGINT) AS retries,
    failed_ms - last_ms * CAST(failed AS BIGINT) AS retry_ms,
    next_job_ms
FROM jobs
JOIN in_job ON job_launch_id = launch_id AND job_environment = environment AND job_run = run_attempt
WHERE failures > 0
