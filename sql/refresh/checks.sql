-- One row per check at which something can change: a case's first and last in this refresh, and each
-- that finds otherwise than the one before. A refresh marks the runs at which a check is `due`, and
-- those of the cases about which somebody has `decided` something.
WITH judged AS (
    SELECT
        scores.* EXCLUDE (commit_sha, branch, source, url, due),
        CASE WHEN $by_evidence THEN flaky.case_id IS NOT NULL ELSE flagged END AS suspect
    FROM judged_flaky AS flaky
    RIGHT JOIN score_history AS scores
        ON scores.case_id = flaky.case_id AND scores.launch_id = flaky.launch_id AND scores.environment = flaky.environment
    WHERE due
),

neighbours AS (
    SELECT
        *,
        CAST(row_number() OVER runs AS BIGINT) AS run_number,
        lag(suspect) OVER runs AS suspect_before,
        lead(suspect) OVER runs IS NULL AS newest
    FROM judged
    WINDOW runs AS (PARTITION BY case_id ORDER BY launch_time, launch_id, environment)
)

SELECT * EXCLUDE (decided, suspect_before, newest)
FROM neighbours
WHERE (suspect IS DISTINCT FROM suspect_before) OR newest OR decided
