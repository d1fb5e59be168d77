-- One decision, if it still stands: it is under ten minutes old, and nothing has been decided about its subject since.
--
-- @param record_id text -- the decision's id in `triage`
SELECT t.action, t.case_id, t.name, t.defect_id
FROM (
    SELECT *, sequence = max(sequence) OVER (PARTITION BY case_id, action = 'settings', action = 'issue') AS is_last FROM triage
) AS t
LEFT JOIN (SELECT DISTINCT case_id FROM defects WHERE status = 'open') AS open ON t.case_id = open.case_id
WHERE record_id = $record_id AND is_last AND recorded_at > now() - INTERVAL '10 minutes'
    -- An upload can open or close a defect too.
    AND CASE WHEN t.defect_id IS NULL THEN true ELSE (open.case_id IS NOT NULL) = (action = 'reopen') END
