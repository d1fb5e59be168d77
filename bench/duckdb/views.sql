-- Flakehouse's views under the default settings, by their definitions.
CREATE OR REPLACE VIEW case_runs AS
WITH turns AS (
    SELECT *, status NOT IN ('skipped', 'pending') AS executed, run_attempt::BIGINT * 65536 + attempt AS turn
    FROM attempts
),
folded AS (
    SELECT
        case_id, launch_id, environment,
        min(suite) AS suite, min(name) AS name, min(launch_time) AS launch_time,
        max(commit_sha) AS commit_sha, max(branch) AS branch,
        arg_max(status = 'passed', turn) FILTER (executed) AS passed,
        arg_min(status = 'passed', turn) FILTER (executed) AS first_passed,
        bool_or(executed AND status <> 'passed') AS attempt_failed,
        arg_max(duration_ms, turn) FILTER (executed) AS duration_ms,
        greatest(count(*) FILTER (executed) - 1, 0) AS retries
    FROM turns
    GROUP BY case_id, launch_id, environment
)
SELECT
    * EXCLUDE (passed, first_passed, attempt_failed),
    CASE WHEN passed THEN 'pass' WHEN NOT passed THEN 'fail' END AS outcome,
    passed IS TRUE AND attempt_failed AS flaky_run,
    first_passed IS FALSE AS first_attempt_failed
FROM folded;

CREATE OR REPLACE VIEW score_history AS
WITH totals AS (
    SELECT
        case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch,
        count(outcome) OVER recent AS executions,
        count(*) FILTER (outcome = 'fail') OVER recent AS failures,
        count(*) FILTER (flaky_run) OVER recent AS flaky_runs
    FROM case_runs
    WHERE branch = 'main'
    WINDOW recent AS (PARTITION BY case_id ORDER BY launch_time, launch_id, environment ROWS 24 PRECEDING)
)
SELECT
    *,
    least(failures, executions - failures) / nullif(executions, 0) AS flaky_score,
    is_flagged(executions, failures) AS flagged,
    flaky_runs / nullif(executions, 0) AS flake_rate
FROM totals;
