-- Rows by launch that add up to its totals. A refresh makes them for some cases at a time.
SELECT
    launch_id, environment,
    count(*) AS cases,
    count(*) FILTER (WHERE status = 'passed') AS passed,
    count(*) FILTER (WHERE is_failure(status)) AS failed,
    count(*) FILTER (WHERE flaky_run) AS flaky_runs,
    sum(retries) AS retries, sum(retry_ms) AS retry_ms,
    count(*) FILTER (WHERE first_attempt_failed) AS first_attempt_failures,
    sum(duration_ms) AS duration_ms,
    count(duration_ms) FILTER (WHERE status = 'passed') AS timed_passes,
    sum(pace_share(duration_ms)) FILTER (WHERE status = 'passed') AS pace
FROM case_runs
GROUP BY launch_id, environment
