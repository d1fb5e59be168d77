-- One row per counted case run, with the rule's columns over the window that ends at that run.
-- A run that the rule leaves out, as by default a pull request's, shows the window as it stood.
WITH totals AS (
    -- A skipped run takes a place in the window and adds nothing to any sum. Nor does a clean pass
    -- add to any but `executions`, so that counts places.
    SELECT
        * EXCLUDE (
            status, outcome, retries, flaky_run, first_attempt_failed, duration_ms, retry_ms,
            failure_message, file_path, labels, run, scored
        ),
        least(run, $window) - sum(CAST(scored AND outcome IS NULL AS BIGINT)) OVER last_runs AS executions,
        sum(CAST(scored AND (outcome = 'fail') IS TRUE AS BIGINT)) OVER last_runs AS failures,
        sum(CAST(scored AND flaky_run AS BIGINT)) OVER last_runs AS flaky_runs,
        sum(CAST(scored AS BIGINT) * retries) OVER last_runs AS retries,
        sum(CAST(scored AS BIGINT) * retry_ms) OVER last_runs AS retry_ms,
        sum(CAST(scored AND first_attempt_failed AS BIGINT)) OVER last_runs AS first_attempt_failures
    FROM numbered_runs
    WINDOW last_runs AS (PARTITION BY case_id ORDER BY run RANGE $window_preceding PRECEDING)
),

counts AS (
    SELECT
        *,
        executions - failures AS passes,
        least(executions - failures, failures) AS minority,
        nullif(CAST(executions AS DOUBLE), 0) AS divisor
    FROM totals
)

SELECT
    * EXCLUDE (minority, divisor, first_attempt_failures),
    minority / divisor AS flaky_score,
    -- In integers, because 0.28 * 25 exceeds 7 in floating point.
    meets_rule(executions, minority, $min_executions, $threshold) AS flagged,
    flaky_runs / divisor AS flake_rate,
    retries / divisor AS retry_burden,
    first_attempt_failures / divisor AS first_attempt_failure_rate
FROM counts
