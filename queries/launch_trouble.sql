-- The cases that failed in one launch, then those that passed only on retry, each with the message
-- of its last failed attempt, and with its score and verdict as they are now.
--
-- @param launch_id text IN launches.launch_id -- the launch
-- @param environment text = null -- only this environment
-- @filters owner
WITH runs AS (
    SELECT case_id, suite, name, status, flaky_run, retries, duration_ms, environment
    FROM case_runs
    WHERE launch_id = $launch_id AND ($environment IS NULL OR environment = $environment) AND (outcome = 'fail' OR flaky_run)
        AND chosen_owner(case_runs.case_id)
),

messages AS (
    SELECT case_id, environment, last_value(message ORDER BY run_attempt, attempt, message) AS message
    FROM aliased_attempts
    WHERE launch_id = $launch_id AND message IS NOT NULL
    GROUP BY case_id, environment
)

SELECT runs.* EXCLUDE (environment), message, flaky_score, flagged, verdict, runs.environment
FROM runs
LEFT JOIN messages ON runs.case_id = messages.case_id AND runs.environment = messages.environment
LEFT JOIN case_scores ON runs.case_id = case_scores.case_id
LEFT JOIN case_verdicts ON runs.case_id = case_verdicts.case_id
ORDER BY flaky_run, verdict = 'flaky' NULLS FIRST, runs.suite, runs.name, runs.environment
