-- Cases with their scores, verdict and last results: P passed, R passed on retry, F failed,
-- - skipped, oldest first. `matches` counts the cases on all pages.
--
-- @param search text = null -- only cases with this in their suite or name, or with this id
-- @param show text = 'active' -- active, flagged, retried, broken, critical, archived or gone (never-merged cases too)
-- @param sort text = 'score' -- score, flake_rate, retry_time or name
-- @param take integer = null -- at most this many cases
-- @param skip integer = 0 -- after leaving out this many
-- @param label text = null -- only cases that have run with this label: KEY=VALUE, or KEY
WITH matching AS (
    SELECT
        row_number() OVER (
            ORDER BY
                CASE WHEN $sort = 'score' THEN flagged END DESC NULLS LAST,
                CASE $sort
                    WHEN 'score' THEN flaky_score WHEN 'flake_rate' THEN flake_rate WHEN 'retry_time' THEN retry_ms
                END DESC NULLS LAST,
                CASE WHEN $sort <> 'name' THEN failures + flaky_runs END DESC NULLS LAST,
                CASE WHEN $sort <> 'name' THEN flake_chance END DESC NULLS LAST,
                scores.suite, scores.name
        ) AS position,
        count(*) OVER () AS matches,
        scores.case_id, scores.suite, scores.name, flaky_score, flagged, archived, critical, verdict,
        flake_chance, gone, unmerged,
        executions, flake_rate, retry_ms, last_seen_at
    FROM case_scores AS scores
    LEFT JOIN (SELECT case_id, verdict, flake_chance, gone, unmerged FROM case_verdicts) AS verdicts
        ON scores.case_id = verdicts.case_id
    WHERE ($search IS NULL OR scores.case_id = $search
            OR contains(lower(concat(scores.suite, ' ', scores.name)), lower($search)))
        AND ran_with_label(scores.case_id, $label)
        AND archived = ($show = 'archived')
        -- A search finds a case that is gone, too.
        AND ($search IS NOT NULL OR $show IN ('archived', 'gone') OR (gone OR unmerged) IS NOT TRUE)
        AND CASE $show
            WHEN 'flagged' THEN flagged
            WHEN 'retried' THEN flaky_runs > 0
            WHEN 'broken' THEN verdict = 'broken'
            WHEN 'critical' THEN critical
            WHEN 'gone' THEN gone OR unmerged
            ELSE $show IN ('active', 'archived')
        END
),

page AS (
    SELECT * FROM matching WHERE position > $skip AND ($take IS NULL OR position - $skip <= $take)
),

aged AS (
    SELECT
        case_id,
        CASE WHEN flaky_run THEN 'R' WHEN outcome = 'pass' THEN 'P' WHEN outcome = 'fail' THEN 'F' ELSE '-' END AS mark,
        row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment DESC) AS age
    FROM recent_runs
    WHERE case_id IN (SELECT case_id FROM page)
),

strips AS (
    SELECT case_id, string_agg(mark, '' ORDER BY age DESC) AS last_results FROM aged WHERE age <= strip_runs() GROUP BY case_id
)

SELECT page.*, last_results
FROM page
LEFT JOIN strips ON page.case_id = strips.case_id
ORDER BY position
