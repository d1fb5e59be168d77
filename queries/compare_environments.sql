-- Each failing case's rate in two environments, such as two batches of `repeat`.
--
-- A run counts as failing if any attempt failed. `worse_in` names an environment only when the rates
-- differ by more than chance at the 5% level (chi-squared, with Yates's correction).
--
-- @param a text -- one environment
-- @param b text -- the other
-- @param commit text = null -- only launches of commits that start with this
-- @filters
WITH counts AS (
    SELECT
        case_id, suite, name,
        COUNT(CASE WHEN environment = $a THEN 1 END) AS runs_a,
        COUNT(CASE WHEN environment = $a AND (outcome = 'fail' OR flaky_run) THEN 1 END) AS failures_a,
        COUNT(CASE WHEN environment = $b THEN 1 END) AS runs_b,
        COUNT(CASE WHEN environment = $b AND (outcome = 'fail' OR flaky_run) THEN 1 END) AS failures_b
    FROM case_runs
    WHERE outcome IS NOT NULL
        AND environment IN ($a, $b)
        AND ($commit IS NULL OR starts_with(commit_sha, $commit))
        AND chosen_run(case_runs.case_id)
    GROUP BY case_id, suite, name
),

totals AS (
    SELECT
        *,
        CAST(runs_a + runs_b AS DOUBLE) AS runs,
        failures_a + failures_b AS failures,
        failures_a * runs_b - failures_b * runs_a AS excess
    FROM counts
)

SELECT
    case_id, suite, name,
    runs_a, failures_a, CAST(failures_a AS DOUBLE) / NULLIF(runs_a, 0) AS rate_a,
    runs_b, failures_b, CAST(failures_b AS DOUBLE) / NULLIF(runs_b, 0) AS rate_b,
    CASE
        WHEN runs * power(GREATEST(abs(excess) - runs / 2, 0), 2) <= 3.841 * runs_a * runs_b * failures * (runs - failures)
            THEN NULL
        WHEN excess > 0 THEN $a
        ELSE $b
    END AS worse_in
FROM totals
WHERE failures > 0
ORDER BY abs(excess) DESC, suite, name
