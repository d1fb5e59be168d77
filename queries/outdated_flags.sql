-- How many cases have a flag that the present settings would not give, or lack one that they would. Such a case has
-- not been checked since the settings changed, or since it was restored.
SELECT count(*) AS cases
FROM (SELECT threshold, min_executions FROM settings) AS rule
CROSS JOIN case_scores
WHERE NOT archived AND flagged <> meets_rule(executions, LEAST(passes, failures), min_executions, threshold)
