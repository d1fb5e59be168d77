-- One row per case run that flaked, with what that cost: the flakes of `blamed_failures`.
SELECT
    case_id, launch_id, environment, launch_time, branch, failed_job, failed_job AND is_only AS red_alone,
    rescued, reruns, retries, retry_ms, rerun_ms, on_main
FROM (
    SELECT *, min(CASE WHEN failed_job THEN case_id END) OVER launch = max(CASE WHEN failed_job THEN case_id END) OVER launch AS is_only
    FROM blamed_failures
    WINDOW launch AS (PARTITION BY launch_id)
)
WHERE blame = 'flake'
