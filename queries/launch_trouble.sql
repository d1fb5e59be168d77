-- The cases that failed in one launch, then those that passed only on retry, each with the message
-- of its last failed attempt, and with its score and verdict as they are now.
--
-- @param launch_id text IN launches.launch_id -- the launch
-- @param environment text = null -- only this environment
-- @filters owner
WITH runs AS (
    SELECT case_id, suite, name, flaky_run, retries, environment
    FROM case_outcomes
    WHERE launch_id = $launch_id AND ($environment IS NULL OR environment = $environment) AND (outcome = 'fail' OR flaky_run)
        AND chosen_owner(case_outcomes.case_id)
),

last_attempts AS (
    SELECT
        case_id, environment,
        last_value(status ORDER BY run_attempt, attempt, gravity(status)) AS status,
        last_value(duration_ms ORDER BY run_attempt, attempt, duration_ms NULLS FIRST) AS duration_ms,
        last_value(message ORDER BY message IS NOT NULL, run_attempt, attempt, message) AS message
    FROM notable_attempts
    WHERE launch_id = $launch_id
    GROUP BY case_id, environment
)

SELECT
    runs.case_id, runs.suite, runs.name, status, flaky_run, runs.retries, duration_ms, message, flaky_score, flagged, verdict,
    runs.environment
FROM runs
JOIN last_attempts ON runs.case_id = last_attempts.case_id AND runs.environment = last_attempts.environment
LEFT JOIN case_scores ON runs.case_id = case_scores.case_id
LEFT JOIN case_verdicts ON runs.case_id = case_verdicts.case_id
ORDER BY flaky_run, verdict = 'flaky' NULLS FIRST, runs.suite, runs.name, runs.environment
