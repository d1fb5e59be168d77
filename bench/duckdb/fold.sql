-- Case runs from attempts, by the definition. `failed` is NULL for a run with no outcome.
CREATE OR REPLACE MACRO fold(source) AS TABLE
SELECT
    case_id, launch_id, environment, min(launch_time) AS launch_time,
    arg_max(status <> 'passed', run_attempt * 65536 + attempt) FILTER (status NOT IN ('skipped', 'pending')) AS failed,
    bool_or(status NOT IN ('passed', 'skipped', 'pending')) AS attempt_failed,
    greatest(count(*) FILTER (status NOT IN ('skipped', 'pending')) - 1, 0) AS retries
FROM query_table(source)
GROUP BY case_id, launch_id, environment;

CREATE OR REPLACE MACRO is_flagged(executions, failures) AS
    executions >= 10 AND least(failures, executions - failures) * 100 >= 30 * executions;

-- Each case's counts over its last 25 runs.
CREATE OR REPLACE MACRO last_window(source) AS TABLE
SELECT
    case_id, count(failed) AS executions, count(*) FILTER (failed) AS failures,
    count(*) FILTER (attempt_failed AND NOT failed) AS flaky_runs, sum(retries) AS retries,
    is_flagged(executions, failures) AS flagged
FROM (
    SELECT * FROM query_table(source)
    QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment DESC) <= 25
)
GROUP BY case_id;

-- Each stretch of flagged checks.
CREATE OR REPLACE MACRO stretches(source) AS TABLE
SELECT case_id, launch_id AS opened_launch_id, lead(launch_id) OVER life AS closed_launch_id
FROM (
    SELECT * FROM query_table(source)
    QUALIFY flagged <> lag(flagged, 1, false) OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment)
)
WINDOW life AS (PARTITION BY case_id ORDER BY launch_time, launch_id, environment)
QUALIFY flagged;
