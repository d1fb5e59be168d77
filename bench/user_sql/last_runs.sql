-- last N by case: failures and mean duration over each case's last 50 runs
WITH runs AS (
    SELECT
        case_id, outcome, duration_ms,
        row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment DESC) AS age
    FROM case_runs
)
SELECT case_id, count(*) FILTER (WHERE outcome = 'fail') AS failures, avg(duration_ms) AS mean_ms
FROM runs WHERE age <= 50
GROUP BY case_id ORDER BY failures DESC, case_id LIMIT 100
