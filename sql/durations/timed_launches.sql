-- One row per launch that counts, with a `number` in order of time and one for its `track`. Many millions of
-- passes then carry those two, and no text.
SELECT
    launch_id AS timed_id, environment AS timed_environment, on_main, launch_time AS timed_at, commit_sha AS timed_commit, track,
    CAST(row_number() OVER (ORDER BY launch_time, launch_id, environment) AS BIGINT) AS number,
    -- Fewer than five other cases set no pace.
    CASE WHEN timed_passes > 5 THEN pace ELSE 0 END AS pace, 1000.0 * GREATEST(timed_passes - 1, 1) AS others
FROM arrived_launches
