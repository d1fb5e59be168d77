-- One row per launch that counts and was no incident, with its `number` in its track: the newest is 1.
SELECT
    l.launch_id AS numbered_id, l.environment AS numbered_environment, l.launch_time, on_main, track,
    CAST(row_number() OVER (PARTITION BY track ORDER BY l.launch_time DESC, l.launch_id DESC) AS BIGINT) AS number
FROM arrived_launches l
LEFT ANTI JOIN incidents i ON l.launch_id = i.launch_id AND l.environment = i.environment
