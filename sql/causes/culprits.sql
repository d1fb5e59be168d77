-- One row per case and its culprit: those that its last experiment proved, or else its first suspects.
-- An experiment that found no culprit clears all but an overlap, which it does not try.
WITH proven AS (
    SELECT e.case_id, module_of(v.suite) AS module, role, other_case_id, other_suite, other_name, finding AS evidence
    FROM case_experiments e
    JOIN case_verdicts v ON e.case_id = v.case_id
    WHERE role IS NOT NULL AND stands AND NOT gone
)

SELECT case_id, module, role, other_case_id, other_suite, other_name, evidence
FROM (
    SELECT *, 0 AS rank FROM proven
    UNION ALL
    SELECT case_id, module, role, other_case_id, other_suite, other_name, evidence, rank FROM suspects
    WHERE rank = 1 AND (role = 'overlap' OR case_id NOT IN (SELECT case_id FROM case_experiments WHERE role IS NULL AND stands))
)
QUALIFY rank = min(rank) OVER (PARTITION BY case_id, module)
