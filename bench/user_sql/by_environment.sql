-- groups by environment: failures, retried passes and time
SELECT
    environment, count(*) AS runs, count(*) FILTER (WHERE outcome = 'fail') AS failures,
    count(*) FILTER (WHERE flaky_run) AS flaky_runs, avg(duration_ms) AS mean_ms
FROM case_runs
GROUP BY environment ORDER BY environment
