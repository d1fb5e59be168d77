-- The branches: main ones, then those with the newest launch.
--
-- @param limit integer = null -- at most this many
SELECT branch, last_launch_at, counted, on_main
FROM branches
WHERE branch IS NOT NULL
ORDER BY on_main DESC, last_launch_at DESC, branch
LIMIT $limit
