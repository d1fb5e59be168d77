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
-- The cases that never failed in a job's run become one row, with no id.
parts AS (
    SELECT
        launch_id, environment, run_attempt, CASE WHEN failures > 0 THEN case_id END AS failing_case,
        min(launch_time) AS launch_time, max(branch) AS branch, bool_or(failed) AS failed,
        sum(failures - CAST(failed AS BIGINT)) AS retries,
        sum(failed_ms - last_ms * CAST(failed AS BIGINT)) AS retry_ms,
        sum(duration_ms) AS duration_ms
    FROM in_job
    GROUP BY 1, 2, 3, 4
),
followed AS (
    -- With bounded frames, the window need not hold all of history.
    SELECT
        *,
        sum(CAST(failed AS BIGINT)) OVER (
            PARTITION BY launch_id, environment ORDER BY run_attempt GROUPS CURRENT ROW
        ) AS failed_cases,
        sum(duration_ms) OVER (
            PARTITION BY launch_id, environment ORDER BY run_attempt GROUPS BETWEEN 1 FOLLOWING AND 1 FOLLOWING
        ) AS next_job_ms
    FROM parts
)
SELECT
    failing_case AS case_id, launch_id, environment, launch_time, branch, run_attempt,
    failed, failed_cases, retries, retry_ms, next_job_ms
FROM followed
WHERE failing_case IS NOT NULL
