-- One row: the time of the newest launch that counts, at which trends end, and the launches dated in the future.
SELECT
    COALESCE(
        max(CASE WHEN is_counted(branch) AND NOT is_future(launch_time) THEN launch_time END),
        max(CASE WHEN NOT is_future(launch_time) THEN launch_time END),
        max(launch_time)
    ) AS newest_launch_at,
    count(DISTINCT CASE WHEN is_future(launch_time) THEN launch_id END) AS future_launches,
    min(CASE WHEN is_future(launch_time) THEN launch_id END) AS future_launch_id
FROM launch_totals
