-- One row per launch, with the sums behind `launches`, `daily_metrics` and `case_durations`.
-- `sql/index/launch_sums.sql` says what each counts.
-- @materialize per_launch
SELECT
    launch_id, environment, CAST(launch_time AS DATE) AS date, launch_time, commit_sha, branch, source, url,
    sums.* EXCLUDE (summed_id, summed_environment)
FROM launch_index
JOIN (
    SELECT
        launch_id AS summed_id, environment AS summed_environment,
        sum(cases) AS cases, sum(passed) AS passed, sum(failed) AS failed, sum(flaky_runs) AS flaky_runs,
        sum(retries) AS retries, sum(retry_ms) AS retry_ms, sum(first_attempt_failures) AS first_attempt_failures,
        sum(duration_ms) AS duration_ms, sum(timed_passes) AS timed_passes, sum(pace) AS pace
    FROM launch_sums
    GROUP BY launch_id, environment
) AS sums ON launch_id = summed_id AND environment = summed_environment
