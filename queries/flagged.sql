-- The flagged cases, highest score first, each with its last results: P passed, R passed on retry,
-- F failed, - skipped, oldest first.
--
-- @param results integer = 25 -- how many last results to show
-- @param all boolean = false -- also cases that are gone or were never merged
-- @filters
WITH runs AS (
    SELECT case_id, launch_time, launch_id, environment, outcome, flaky_run FROM recent_runs WHERE $results <= strip_runs()
    UNION ALL
    -- Only a longer strip reads attempts.
    SELECT case_id, launch_time, launch_id, environment, outcome, flaky_run FROM counted_runs WHERE $results > strip_runs()
),

aged AS (
    SELECT
        case_id,
        CASE WHEN flaky_run THEN 'R' WHEN outcome = 'pass' THEN 'P' WHEN outcome = 'fail' THEN 'F' ELSE '-' END AS mark,
        row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment DESC) AS age
    FROM runs
    WHERE case_id IN (SELECT case_id FROM case_scores WHERE flagged)
),

strips AS (
    SELECT case_id, string_agg(mark, '' ORDER BY age DESC) AS last_results
    FROM aged
    WHERE age <= $results
    GROUP BY case_id
)

SELECT
    case_scores.case_id, suite, name, flaky_score, executions, passes, failures, flaky_runs,
    last_results, last_seen_at
FROM case_scores
LEFT JOIN strips ON case_scores.case_id = strips.case_id
WHERE flagged AND ($all OR case_scores.case_id NOT IN (SELECT case_id FROM absent_cases))
    AND chosen_case(case_scores.case_id)
ORDER BY flaky_score DESC, suite, name
