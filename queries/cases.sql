-- Cases with their scores, verdict and last results: P passed, R passed on retry, F failed,
-- - skipped, oldest first. `matches` counts the cases on all pages.
--
-- @param search text = null -- only cases with all these words in their suite or name, or with this id or defect id
-- @param show text IN (active, flagged, retried, failed, flaky, broken, critical, archived, gone) = 'active' -- gone has never-merged cases too
-- @param verdict text IN (flaky, broken, stable, unknown) = null -- only this verdict
-- @param sort text IN (score, verdict, flake_rate, retry_time, name) = 'score' -- the gravest comes first, and names go from A
-- @param reverse boolean = false -- turn that order round
-- @param take integer = null -- at most this many cases
-- @param skip integer = 0 -- after leaving out this many
-- @filters
-- @tool
WITH words AS (
    SELECT unnest(string_to_array(regexp_replace(lower($search), '(\s+>\s|[\s›])+', ' ', 'g'), ' ')) AS word
),

found AS (
    SELECT case_id
    FROM words CROSS JOIN case_scores
    GROUP BY case_id
    HAVING bool_and(contains(lower(concat(suite, ' ', name)), word))
    UNION SELECT case_id FROM defects WHERE defect_id = trim($search)
    UNION SELECT case_id FROM case_scores WHERE trim($search) IN (case_id, '')
),

matching AS (
    SELECT
        CAST(row_number() OVER (
            ORDER BY
                CASE WHEN $sort = 'verdict' THEN array_position(['stable', 'unknown', 'flaky', 'broken'], CAST(verdict AS TEXT)) END DESC NULLS LAST,
                CASE WHEN $sort = 'score' THEN flagged END DESC NULLS LAST,
                CASE $sort
                    WHEN 'score' THEN flaky_score WHEN 'flake_rate' THEN flake_rate WHEN 'retry_time' THEN retry_ms
                END DESC NULLS LAST,
                CASE WHEN $sort <> 'name' THEN failures + flaky_runs END DESC NULLS LAST,
                CASE WHEN $sort <> 'name' THEN flake_chance END DESC NULLS LAST,
                scores.suite, scores.name
        ) AS BIGINT) AS place,
        count(*) OVER () AS matches,
        scores.case_id, scores.suite, scores.name, flaky_score, flagged, archived, critical, verdict,
        flake_chance, gone, unmerged,
        executions, flake_rate, retry_ms, last_seen_at
    FROM case_scores AS scores
    LEFT JOIN (SELECT case_id, verdict, flake_chance, gone, unmerged FROM case_verdicts) AS verdicts
        ON scores.case_id = verdicts.case_id
    WHERE ($search IS NULL OR scores.case_id IN (SELECT case_id FROM found))
        AND ($verdict IS NULL OR verdict = $verdict)
        AND chosen_case(scores.case_id)
        AND ($verdict IS NULL AND $show NOT IN ('flaky', 'broken') OR chosen_verdict(scores.case_id, verdict))
        AND archived = ($show = 'archived')
        -- A search finds a case that is gone, too.
        AND ($search IS NOT NULL OR $show IN ('archived', 'gone') OR (gone OR unmerged) IS NOT TRUE)
        AND CASE $show
            WHEN 'flagged' THEN flagged
            WHEN 'retried' THEN flaky_runs > 0
            WHEN 'failed' THEN failures > 0
            WHEN 'flaky' THEN verdict = 'flaky'
            WHEN 'broken' THEN verdict = 'broken'
            WHEN 'critical' THEN critical
            WHEN 'gone' THEN gone OR unmerged
            ELSE true
        END
),

page AS (
    SELECT *
    FROM (
        SELECT CAST(CASE WHEN $reverse THEN matches + 1 - place ELSE place END AS BIGINT UNSIGNED) AS position, * EXCLUDE (place)
        FROM matching
    )
    WHERE position > $skip AND ($take IS NULL OR position - $skip <= $take)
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
