-- What would make every other figure mislead: a `branches` setting under which no launch counts, and
-- launches dated in the future.
SELECT settings.branches, nothing_counts, future_launches, future_launch_id
FROM settings
CROSS JOIN (SELECT (NOT bool_or(counted)) IS TRUE AS nothing_counts FROM branches) AS counting
CROSS JOIN present
