-- One row per branch, with whether it counts for scores and is a main branch. Launches with no branch have NULL.
SELECT
    branch, max(launch_time) AS last_launch_at,
    is_counted(branch) AS counted, is_main(branch, $main_branches) AS on_main
FROM launch_totals
GROUP BY branch
