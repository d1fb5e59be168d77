-- One row per branch, with whether verdicts count it, whether the rule does too, and whether it is a
-- main branch. Launches with no branch have NULL.
SELECT *, is_scored(branch, bool_or(on_main) OVER ()) AS scored
FROM (
    SELECT
        branch, max(launch_time) AS last_launch_at,
        is_counted(branch) AS counted, is_main(branch, $main_branches) AS on_main
    FROM launch_totals
    GROUP BY branch
)
