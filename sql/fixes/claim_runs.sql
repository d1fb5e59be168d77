-- One row per claim and run of its case on a main branch, with the `surprise` after that run.
--
-- Were nothing fixed, all of f failures would fall among the n runs before the claim, and none among
-- the k after it, with the chance (n / (n + k))^f. The surprise is minus its logarithm. Each
-- environment has its own factor, so passes where the case never failed prove nothing.
WITH retests AS (
    SELECT
        launch_id AS retest_id, environment AS retest_environment, outdated,
        CAST(min(launch_time) OVER (PARTITION BY commit_sha) AS BIGINT) AS commit_time
    FROM launch_index
    WHERE on_main AND commit_sha <> ''
),
-- A later run of a commit from before the fix says nothing about the fix. A fix that names no commit
-- may lie outside the code, so there the newest commit still speaks.
runs AS (
    SELECT
        r.case_id, record_id, r.environment, r.launch_time, r.launch_id, outcome = 'fail' OR flaky_run AS attempt_failed,
        (CAST(r.launch_time AS BIGINT) >= start) IS TRUE AS is_after
    FROM claim_starts
    JOIN (SELECT * FROM case_outcomes WHERE case_id IN (SELECT claimed_id FROM claimed_cases())) r ON claim_starts.case_id = r.case_id
    LEFT ANTI JOIN incidents ON r.launch_id = incidents.launch_id AND r.environment = incidents.environment
    LEFT JOIN retests ON r.launch_id = retest_id AND r.environment = retest_environment
    WHERE outcome IS NOT NULL AND counted AND on_main AND (r.launch_time > replaced_at) IS NOT TRUE
        AND ((fix_commit IS NOT NULL OR outdated) AND commit_time < start AND CAST(r.launch_time AS BIGINT) >= start) IS NOT TRUE
),
placed AS (
    SELECT
        *,
        count(*) OVER so_far AS place,
        count(*) OVER (PARTITION BY case_id, record_id, environment, is_after) - count(*) OVER so_far + 1 AS age,
        is_after AND attempt_failed AND lag(attempt_failed) OVER so_far IS NOT TRUE AS fails_anew
    FROM runs
    WINDOW so_far AS (PARTITION BY case_id, record_id, environment, is_after ORDER BY launch_time, launch_id ROWS UNBOUNDED PRECEDING)
),
-- As in the verdict, the calm before the first failure counts only as far as the context.
rated AS (
    SELECT
        *,
        sum(CAST(attempt_failed AND NOT is_after AS BIGINT)) OVER here AS f,
        LEAST(
            sum(CAST(NOT is_after AS BIGINT)) OVER here,
            max(CASE WHEN attempt_failed AND NOT is_after THEN age END) OVER here + context_runs()
        ) AS n,
        sum(CAST(is_after AS BIGINT)) OVER here AS k,
        sum(CAST(fails_anew AS BIGINT))
            OVER (PARTITION BY case_id, record_id, environment, is_after ORDER BY place RANGE $verdict_preceding PRECEDING) AS new_failures
    FROM placed
    WHERE is_after OR age <= $verdict_window
    WINDOW here AS (PARTITION BY case_id, record_id, environment)
)
SELECT
    *,
    sum(CASE WHEN is_after AND f > 0 THEN f * ln(1 + 1.0 / (n + place - 1)) ELSE 0 END) OVER in_time AS surprise,
    sum(CAST(fails_anew AND place <= $verdict_window AS BIGINT)) OVER in_time AS early_failures
FROM rated
WINDOW in_time AS (PARTITION BY case_id, record_id ORDER BY launch_time, launch_id, environment ROWS UNBOUNDED PRECEDING)
