-- One row per launch and environment that the project has had, also if its attempts have `expired`. All the
-- environments of a launch have its earliest time, so that it lies in one period.
SELECT
    launch_id, environment, min(launch_time) OVER (PARTITION BY launch_id) AS launch_time,
    CAST(min(launch_time) OVER (PARTITION BY launch_id) AS DATE) AS date, branch,
    is_main(branch, $main_branches) AS on_main, is_counted(branch) IS TRUE AS counted, expired
FROM (
    SELECT launch_id, environment, launch_time, branch, false AS expired FROM launch_totals
    UNION ALL
    -- One that was uploaded again counts as it is now.
    SELECT e.launch_id, e.environment, e.launch_time, e.branch, true
    FROM expired_launches e
    LEFT ANTI JOIN launch_totals l ON e.launch_id = l.launch_id AND e.environment = l.environment
)
