-- One row: the time of the newest launch that counts, at which trends end.
SELECT COALESCE(max(CASE WHEN is_counted(branch) THEN launch_time END), max(launch_time)) AS newest_launch_at
FROM (SELECT branch, launch_time FROM launch_totals UNION ALL SELECT branch, launch_time FROM expired_launches)
