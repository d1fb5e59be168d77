-- One row per launch and day, with the sums behind `launches`, `daily_metrics` and `case_durations`.
-- @materialize per_launch
WITH shards AS (
    -- The runs of one upload agree in all of these, so the rest works on few rows.
    SELECT
        launch_id, environment, launch_time, commit_sha, branch, source, url,
        count(*) AS cases,
        count(*) FILTER (WHERE status = 'passed') AS passed,
        count(*) FILTER (WHERE is_failure(status)) AS failed,
        count(*) FILTER (WHERE flaky_run) AS flaky_runs,
        sum(retries) AS retries, sum(retry_ms) AS retry_ms, sum(duration_ms) AS duration_ms,
        count(*) FILTER (WHERE first_attempt_failed) AS first_attempt_failures,
        count(duration_ms) FILTER (WHERE status = 'passed') AS timed_passes,
        sum(pace_share(duration_ms)) FILTER (WHERE status = 'passed') AS pace
    FROM case_runs
    GROUP BY launch_id, environment, launch_time, commit_sha, branch, source, url
)

SELECT
    launch_id, environment, CAST(launch_time AS DATE) AS date, min(launch_time) AS launch_time,
    max(commit_sha) AS commit_sha, max(branch) AS branch, min(source) AS source, max(url) AS url,
    sum(cases) AS cases, sum(passed) AS passed, sum(failed) AS failed, sum(flaky_runs) AS flaky_runs,
    sum(retries) AS retries, sum(retry_ms) AS retry_ms, sum(first_attempt_failures) AS first_attempt_failures,
    sum(duration_ms) AS duration_ms, sum(timed_passes) AS timed_passes, sum(pace) AS pace
FROM shards
GROUP BY launch_id, environment, CAST(launch_time AS DATE)
