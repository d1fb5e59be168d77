-- What would make other figures mislead: a `branches` setting under which no launch counts, and cases whose flag is
-- not what the present settings give, because they have not been checked since a change or since they were restored.
SELECT settings.branches, nothing_counts, unchecked_cases
FROM settings
CROSS JOIN (SELECT (NOT bool_or(counted)) IS TRUE AS nothing_counts FROM branches) AS counting
CROSS JOIN (
    SELECT count(*) AS unchecked_cases
    FROM (SELECT threshold, min_executions FROM settings) AS rule
    CROSS JOIN case_scores
    WHERE NOT archived AND flagged <> meets_rule(executions, LEAST(passes, failures), min_executions, threshold)
) AS checking
