-- One row per run at which something can change: a check that finds the case flaky, ends such a
-- stretch, or is the case's first or last in this refresh. A refresh marks the runs: a check is
-- `due` at some, and some are `recounted` for their launch.
WITH judged AS (
    SELECT
        scores.* EXCLUDE (commit_sha, branch, source, url),
        CASE WHEN $by_evidence THEN flaky.case_id IS NOT NULL ELSE flagged END AS suspect
    FROM judged_flaky AS flaky
    RIGHT JOIN score_history AS scores
        ON scores.case_id = flaky.case_id AND scores.launch_id = flaky.launch_id AND scores.environment = flaky.environment
),

neighbours AS (
    SELECT
        *,
        CAST(row_number() OVER runs AS BIGINT) AS run_number,
        lag(due AND NOT suspect) OVER runs IS TRUE AS follows_calm_check,
        lead(due) OVER runs IS NULL AS newest
    FROM judged
    WINDOW runs AS (PARTITION BY case_id ORDER BY launch_time, launch_id, environment)
)

SELECT * EXCLUDE (ever_archived, follows_calm_check, newest)
FROM neighbours
WHERE due AND (suspect OR newest OR ever_archived OR NOT follows_calm_check) OR recounted AND flagged
