-- One row per run of a case in which an attempt ever failed. No other case can be flaky.
SELECT * EXCLUDE (troubled)
FROM (SELECT *, bool_or(first_attempt_failed OR retries > 0) OVER (PARTITION BY case_id) AS troubled FROM case_runs)
WHERE troubled
