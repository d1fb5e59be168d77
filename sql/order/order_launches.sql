-- One row per launch that the search for suspects reads: the last on main, of each environment still in use.
SELECT launch_id AS own_launch, environment AS own_environment, cases, number
FROM (
    SELECT
        *,
        row_number() OVER (PARTITION BY environment ORDER BY launch_time DESC, launch_id DESC) AS number,
        lapses_at(max(launch_time) OVER (PARTITION BY environment), true) > epoch_seconds(max(launch_time) OVER ()) AS live
    FROM launch_totals
    WHERE is_main(branch, $main_branches) AND is_counted(branch)
)
WHERE live AND number <= order_launches()
