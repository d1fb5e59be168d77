-- One row per case that has an issue in a tracker.
SELECT
    COALESCE(case_aliases.case_id, triage.case_id) AS case_id,
    last_value(detail ORDER BY sequence) AS issue_url
FROM triage
LEFT JOIN case_aliases ON triage.case_id = case_aliases.old_case_id
WHERE action = 'issue'
GROUP BY 1
