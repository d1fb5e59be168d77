-- The order in which to fix cases: critical ones, then flagged ones from scores nearest 50% down to
-- those just above the threshold, then unflagged cases that pass only on retry.
--
-- @param limit integer = null -- at most this many cases
-- @param all boolean = false -- also cases that are gone or were never merged
-- @param label text = null -- only cases that have run with this label: KEY=VALUE, or KEY
WITH ranked AS (
    SELECT
        row_number() OVER (
            ORDER BY critical DESC, flagged DESC, CASE WHEN flagged THEN flaky_score END DESC NULLS LAST,
                flake_rate DESC, retry_ms DESC, suite, name
        ) AS position,
        case_id, suite, name,
        CASE
            WHEN critical THEN 'critical'
            WHEN flagged AND flaky_score * 100 >= (threshold + 50) / 2.0 THEN 'near 50%'
            WHEN flagged THEN 'above the threshold'
            ELSE 'passes only on retry'
        END AS priority,
        flaky_score, flake_rate, retry_ms
    FROM case_scores
    CROSS JOIN (SELECT threshold FROM settings)
    WHERE NOT archived AND (flagged OR flaky_runs > 0 OR (critical AND failures > 0))
        AND ($all OR case_id NOT IN (SELECT case_id FROM absent_cases))
        AND ran_with_label(case_scores.case_id, $label)
)

SELECT * FROM ranked ORDER BY position LIMIT $limit
