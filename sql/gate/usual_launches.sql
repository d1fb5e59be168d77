-- One row per case that the gate would excuse, and launch that shows which cases run with it: the last
-- five in which it passed. For a side branch those are five branches' newest, after one of main's.
-- `gate` supplies the `excused_runs` of those cases in its environment. A launch with no `turn` is
-- one that the gated launch repeats: the case failed there, on the same commit.
WITH earlier AS (
    SELECT
        case_id, runs.launch_id, launch_time, branch, on_main, outcome = 'pass' AS passed,
        (commit_sha = job_commit) IS TRUE AS same_code, is_main(job_branch, $main_branches) AS gates_main,
        commit_sha IS NOT NULL AND launch_time > min(launch_time) OVER (PARTITION BY case_id, commit_sha) AS repeated
    FROM gated
    CROSS JOIN excused_runs AS runs
    WHERE outcome IS NOT NULL AND precedes_gated(launch_time, runs.launch_id)
),

candidates AS (
    SELECT *
    FROM earlier
    WHERE passed AND (on_main OR NOT gates_main)
    QUALIFY on_main OR row_number() OVER (PARTITION BY case_id, branch ORDER BY launch_time DESC, launch_id DESC) = 1
),

usual AS (
    SELECT *
    FROM candidates
    QUALIFY row_number() OVER (PARTITION BY case_id, on_main ORDER BY launch_time DESC, launch_id DESC)
        <= CASE WHEN on_main AND NOT bool_and(on_main) OVER (PARTITION BY case_id) THEN 1 ELSE 5 END
)

SELECT
    case_id, launch_id, launch_time, on_main, repeated,
    CAST(row_number() OVER (PARTITION BY case_id ORDER BY on_main DESC, launch_time, launch_id) AS BIGINT) AS turn
FROM usual
UNION ALL
SELECT case_id, launch_id, launch_time, on_main, repeated, NULL
FROM earlier
WHERE same_code AND NOT passed
QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC) <= 5
