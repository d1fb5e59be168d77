-- What `launch_sums` would give for the `clean_passes`, which a refresh supplies and does not fold.
-- Each is the one attempt of a run, and has the number of its `launch`.
SELECT
    launch, count(*) AS cases, count(*) AS passed,
    0 AS failed, 0 AS flaky_runs, 0 AS retries, 0 AS retry_ms, 0 AS first_attempt_failures,
    sum(duration_ms) AS duration_ms, count(duration_ms) AS timed_passes, sum(pace_share(duration_ms)) AS pace
FROM clean_passes
GROUP BY launch
