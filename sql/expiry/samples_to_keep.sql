-- One row per sample run in those launches. They become `expired_samples`.
SELECT DISTINCT case_id, r.launch_id, r.environment
FROM launches_to_keep l
JOIN sample_runs r ON l.launch_id = r.launch_id AND l.environment = r.environment
