-- One row per issue that no case keeps open. A case does if it has an open defect, is broken or muted, or is still
-- flaky and no person has closed its last defect. The rule can clear a case that the verdict still calls flaky.
WITH last_defects AS (
    SELECT case_id, bool_or(status = 'open') AS is_open, last_value(close_reason ORDER BY opened_at) AS close_reason
    FROM defects
    GROUP BY case_id
)
SELECT issue_url
FROM case_issues i
LEFT JOIN last_defects d ON i.case_id = d.case_id
LEFT JOIN active_cases a ON i.case_id = a.case_id
LEFT JOIN (SELECT case_id FROM mutes WHERE active) m ON i.case_id = m.case_id
GROUP BY issue_url
HAVING count(CASE WHEN
    is_open AND (fix IS DISTINCT FROM 'confirmed') OR verdict = 'broken' OR m.case_id IS NOT NULL
    OR open_flake AND COALESCE(close_reason, '') NOT IN ('manual', 'false_positive')
THEN 1 END) = 0
