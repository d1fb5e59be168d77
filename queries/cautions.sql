-- What would make every other figure mislead: a `branches` setting under which no launch counts.
SELECT settings.branches, nothing_counts
FROM settings
CROSS JOIN (SELECT (NOT bool_or(counted)) IS TRUE AS nothing_counts FROM branches) AS counting
