-- One row per launch whose checks left a case flagged, or in which a case failed that had not
-- failed in its previous result there: in that environment, and on a main branch or off it.
-- @materialize summed
WITH turns AS (
    SELECT
        launch_id, environment, outcome,
        lag(outcome = 'fail') OVER (
            PARTITION BY case_id, environment, track_kind(is_main(branch, $main_branches), outcome IS NOT NULL)
            ORDER BY launch_time, launch_id
        ) AS had_failed
    FROM counted_runs
),

flags AS (
    SELECT case_id, launch_time, launch_id, environment, 0 AS sequence, CAST(NULL AS BOOLEAN) AS archives
    FROM score_history
    WHERE flagged
    UNION ALL
    SELECT case_id, launch_time, launch_id, environment, sequence, action = 'archive'
    FROM decisions
    WHERE action IN ('archive', 'restore')
),

parts AS (
    SELECT launch_id, environment, 1 AS flaky_cases, 0 AS newly_failed
    FROM flags
    QUALIFY archives IS NULL AND last_value(archives) IGNORE NULLS OVER (
        PARTITION BY case_id ORDER BY launch_time, launch_id, environment, sequence ROWS UNBOUNDED PRECEDING
    ) IS NOT TRUE
    UNION ALL
    SELECT launch_id, environment, 0, 1
    FROM turns
    WHERE outcome = 'fail' AND had_failed IS NOT TRUE
)

SELECT launch_id, environment, sum(flaky_cases) AS flaky_cases, sum(newly_failed) AS newly_failed
FROM parts
GROUP BY launch_id, environment
