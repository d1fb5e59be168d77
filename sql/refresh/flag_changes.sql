-- One row per case whose flag or open defect other settings would change: the result of `recompute --dry-run`.
-- `change` is `flagged` or `cleared`; where the flag stays, it repeats `defect`.
WITH defect_changes AS (
    SELECT
        case_id,
        CASE WHEN bool_and(opens) THEN 'opened' WHEN bool_or(opens) THEN 'replaced' ELSE 'closed' END AS defect
    FROM changed_defects
    GROUP BY case_id
),
scores AS (
    SELECT
        coalesce(replayed.case_id, stored.case_id) AS case_id,
        coalesce(replayed.suite, stored.suite) AS suite,
        coalesce(replayed.name, stored.name) AS name,
        CASE WHEN (stored.flagged IS TRUE) <> (replayed.flagged IS TRUE)
            THEN CASE WHEN replayed.flagged THEN 'flagged' ELSE 'cleared' END END AS flag,
        stored.flaky_score AS present_score,
        replayed.flaky_score,
        replayed.executions,
        replayed.failures
    FROM previous_scores AS stored
    FULL JOIN case_scores AS replayed ON stored.case_id = replayed.case_id
)
SELECT
    scores.case_id, suite, name, coalesce(flag, defect) AS change, present_score, flaky_score, executions, failures, defect
FROM scores
LEFT JOIN defect_changes ON scores.case_id = defect_changes.case_id
WHERE coalesce(flag, defect) IS NOT NULL
ORDER BY flag DESC NULLS LAST, defect DESC, flaky_score DESC, suite, name
