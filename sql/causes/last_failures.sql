-- One row per failed attempt in a case's last 20 failed runs. A flake can change its way of failing.
SELECT m.case_id, m.launch_id, m.environment, verdict, status, duration_ms, summary, signature
FROM (
    SELECT case_id, launch_id, environment, verdict
    FROM cause_runs
    WHERE failed
    QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment) <= 20
) r
JOIN message_signatures m ON m.case_id = r.case_id AND m.launch_id = r.launch_id AND m.environment = r.environment
