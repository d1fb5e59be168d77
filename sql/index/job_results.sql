-- One row per case and job that ran it, with how it ended there. A job is one upload of reports, so
-- imported tables have none. A skip with a message is a result that a build cache replayed.
SELECT
    case_id, job_id, launch_id, run_attempt, min(suite) AS suite, min(name) AS name, max(attempt) AS attempt,
    NOT is_failure(last_value(status ORDER BY attempt, gravity(status))) AS passed
FROM aliased_attempts
WHERE job_id IS NOT NULL AND (has_outcome(status) OR message IS NOT NULL)
GROUP BY case_id, job_id, launch_id, run_attempt
