-- One decision, if it still stands: it is under ten minutes old, and nothing has been decided about its subject since.
-- `listed_as` names the list in which a critical case comes first, if any has it.
--
-- @param record_id text -- the decision's id in `triage`
SELECT t.action, t.case_id, t.name, t.defect_id, listed_as
FROM (
    SELECT *, sequence = max(sequence) OVER (PARTITION BY case_id, action = 'settings', action = 'issue') AS is_last FROM triage
) AS t
LEFT JOIN (SELECT DISTINCT case_id FROM defects WHERE status = 'open') AS open ON t.case_id = open.case_id
LEFT JOIN (
    SELECT case_id, CASE WHEN verdict = 'broken' THEN 'broken' WHEN fix IS DISTINCT FROM 'confirmed' THEN 'flake' END AS listed_as
    FROM active_cases
    WHERE critical
) AS listed ON t.case_id = listed.case_id
WHERE record_id = $record_id AND is_last AND recorded_at > now() - INTERVAL '10 minutes'
    -- An upload can open or close a defect too.
    AND CASE WHEN t.defect_id IS NULL THEN true ELSE (open.case_id IS NOT NULL) = (action = 'reopen') END
