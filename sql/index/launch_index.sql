-- One row per launch. It has one time, commit and branch, however many uploads brought it, and every
-- table shows those. A launch has `expired` if some of its runs are kept, and none of its attempts.
-- @materialize indexed
SELECT *, is_counted(branch) AS counted, is_main(branch, $main_branches) AS on_main
FROM (
    SELECT
        launch_id, environment, min(launch_time) AS launch_time,
        max(commit_sha) AS commit_sha, max(branch) AS branch, min(source) AS source, max(url) AS url,
        bool_and(expired) AS expired
    FROM launch_parts
    GROUP BY launch_id, environment
)
