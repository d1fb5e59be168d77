-- The flagged cases, highest score first, each with its verdict and last results: P passed,
-- R passed on retry, F failed, - skipped, oldest first.
--
-- @param results integer = 25 -- how many last results to show
-- @param missed boolean = false -- also the cases that the verdict finds flaky, and the rule does not flag
-- @param all boolean = false -- also cases that are gone or were never merged
-- @filters
WITH listed AS (
    SELECT case_scores.*, verdict, flake_chance
    FROM case_scores
    LEFT JOIN case_verdicts ON case_scores.case_id = case_verdicts.case_id
    WHERE (flagged OR $missed AND verdict = 'flaky' AND NOT archived) AND ($all OR (gone OR unmerged) IS NOT TRUE)
        AND chosen_case(case_scores.case_id)
),

runs AS (
    SELECT case_id, launch_time, launch_id, environment, outcome, flaky_run FROM recent_runs WHERE $results <= strip_runs()
    UNION ALL
    -- Only a longer strip reads attempts.
    SELECT case_id, launch_time, launch_id, environment, outcome, flaky_run
    FROM counted_runs
    WHERE $results > strip_runs() AND COALESCE(branch, '') IN (SELECT COALESCE(branch, '') FROM branches WHERE scored)
),

aged AS (
    SELECT
        case_id,
        CASE WHEN flaky_run THEN 'R' WHEN outcome = 'pass' THEN 'P' WHEN outcome = 'fail' THEN 'F' ELSE '-' END AS mark,
        row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment DESC) AS age
    FROM runs
    WHERE case_id IN (SELECT case_id FROM listed)
),

strips AS (
    SELECT case_id, string_agg(mark, '' ORDER BY age DESC) AS last_results
    FROM aged
    WHERE age <= $results
    GROUP BY case_id
)

SELECT
    listed.case_id, suite, name, flaky_score, executions, passes, failures, flaky_runs,
    last_results, last_seen_at, flagged, verdict
FROM listed
LEFT JOIN strips ON listed.case_id = strips.case_id
ORDER BY flagged DESC, CASE WHEN flagged THEN flaky_score ELSE flake_chance END DESC, suite, name
