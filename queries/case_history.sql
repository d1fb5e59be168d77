-- One case's runs, newest first, with its flaky runs marked, its score after each run, the message and
-- output of the run's last failed attempt, and when in its job its first attempt ran.
--
-- @param case_id text IN known_cases.case_id -- the case's id
-- @param limit integer = null -- at most this many runs
-- @tool
WITH messages AS (
    SELECT
        launch_id, environment, min(position) AS position, min(started_at) AS started_at,
        last_value(message ORDER BY message IS NOT NULL, run_attempt, attempt, message) AS message,
        last_value(output ORDER BY output IS NOT NULL, run_attempt, attempt, output) AS output
    FROM aliased_attempts
    WHERE case_id = $case_id AND (message IS NOT NULL OR output IS NOT NULL OR position IS NOT NULL OR started_at IS NOT NULL)
    GROUP BY launch_id, environment
),

scores AS (
    SELECT launch_id, environment, flaky_score, flagged FROM score_history WHERE case_id = $case_id
)

SELECT
    runs.launch_id, launch_time, runs.environment, commit_sha, branch, source, url,
    status, outcome, flaky_run, retries, duration_ms, retry_ms, flaky_score, flagged, message, output, position, started_at
FROM case_runs AS runs
LEFT JOIN scores ON runs.launch_id = scores.launch_id AND runs.environment = scores.environment
LEFT JOIN messages ON runs.launch_id = messages.launch_id AND runs.environment = messages.environment
WHERE case_id = $case_id
ORDER BY launch_time DESC, runs.launch_id DESC, runs.environment DESC
LIMIT $limit
