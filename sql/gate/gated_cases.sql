-- One row per case to judge and `job` that it failed in. A job is the launch in one environment.
SELECT case_id, environment AS job, max(branch) AS job_branch, max(run_attempt) AS job_run
FROM reported_attempts
GROUP BY case_id, environment
