-- One row per attempt of a job's first run whose report tells when it ran. Times are in microseconds.
SELECT
    case_id, launch_id, environment, job_id, worker, attempt, status, position AS place,
    CAST(started_at AS BIGINT) AS began, CAST(started_at AS BIGINT) + 1000 * duration_ms AS ended
FROM aliased_attempts
WHERE run_attempt = 1 AND (position IS NOT NULL OR started_at IS NOT NULL)
