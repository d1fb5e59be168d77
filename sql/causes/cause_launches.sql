-- One row per launch that counts and was no incident, with its `number` in its track: the newest is 1.
SELECT
    launch_id AS numbered_id, environment AS numbered_environment, launch_time, on_main,
    CAST(dense_rank() OVER (ORDER BY environment, on_main) AS BIGINT) AS track,
    CAST(row_number() OVER (PARTITION BY environment, on_main ORDER BY launch_time DESC, launch_id DESC) AS BIGINT) AS number
FROM (
    SELECT l.launch_id, l.environment, l.launch_time, is_main(l.branch, $main_branches) AS on_main
    FROM arrived_launches l
    LEFT ANTI JOIN incidents i ON l.launch_id = i.launch_id AND l.environment = i.environment
    WHERE is_counted(l.branch)
)
