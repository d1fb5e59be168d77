-- One row per launch. It has one time, commit and branch, however many uploads brought it, and every
-- table shows those. A launch has `expired` if some of its runs are kept, and none of its attempts.
-- It is `outdated` if it tests a commit that its main branch has left behind, as a rebuild does.
-- @materialize indexed
WITH listed AS (
    SELECT *, is_main(branch, $main_branches) AS on_main
    FROM (
        SELECT
            launch_id, environment, min(launch_time) AS launch_time,
            max(commit_sha) AS commit_sha, max(branch) AS branch, min(source) AS source, max(url) AS url,
            bool_and(expired) AS expired
        FROM launch_parts
        GROUP BY launch_id, environment
    )
),

-- Commits are in the order in which main first tested them.
dated AS (
    SELECT *, CASE WHEN on_main AND commit_sha <> '' THEN min(launch_time) OVER (PARTITION BY commit_sha, on_main) END AS commit_time
    FROM listed
)

SELECT
    * EXCLUDE (commit_time),
    is_counted(branch) AS counted,
    is_scored(branch, bool_or(on_main) OVER ()) AS scored,
    (commit_time < CASE
        WHEN branch IS NULL THEN max(commit_time) OVER (PARTITION BY environment ORDER BY launch_time)
        ELSE max(commit_time) OVER (PARTITION BY environment, branch ORDER BY launch_time)
    END) IS TRUE AS outdated
FROM dated
