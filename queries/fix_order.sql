-- The order in which to fix cases: critical ones, then flagged ones from scores nearest 50% down to
-- those just above the threshold, then cases that pass only on retry, then those that only the verdict finds flaky.
--
-- @param limit integer = null -- at most this many cases
-- @param all boolean = false -- also cases that are gone or were never merged
-- @filters
-- @unlisted
WITH ranked AS (
    SELECT
        row_number() OVER (
            ORDER BY critical DESC, flagged DESC, CASE WHEN flagged THEN flaky_score END DESC NULLS LAST,
                flake_rate DESC NULLS LAST,
                CASE WHEN NOT (critical OR flagged OR flaky_runs > 0) THEN flake_chance END DESC NULLS FIRST,
                retry_ms DESC, s.suite, s.name
        ) AS position,
        s.case_id, s.suite, s.name,
        CASE
            WHEN critical THEN 'critical'
            WHEN flagged AND flaky_score * 100 >= (threshold + 50) / 2.0 THEN 'near 50%'
            WHEN flagged THEN 'above the threshold'
            WHEN flaky_runs > 0 THEN 'passes only on retry'
            ELSE 'flaky by the verdict'
        END AS priority,
        flaky_score, flake_rate, retry_ms, verdict
    FROM case_scores s
    LEFT JOIN case_verdicts v ON s.case_id = v.case_id
    CROSS JOIN (SELECT threshold FROM settings)
    WHERE NOT archived AND (critical OR flagged OR flaky_runs > 0 OR verdict = 'flaky')
        AND ($all OR (gone OR unmerged AND NOT critical) IS NOT TRUE)
        AND chosen_case(s.case_id)
)

SELECT * FROM ranked ORDER BY position LIMIT $limit
