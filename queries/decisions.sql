-- What people decided, newest first.
--
-- @param case_id text IN known_cases.case_id = null -- only about this case
-- @param action text IN (close, false_positive, reopen, archive, restore, critical, not_critical, fixed, mute, unmute, issue, isolate, alias, rename, manual_result, delete_launch, settings, owners, add_model, remove_model) = null -- only this action
SELECT recorded_at, author, action, case_id, suite, name, defect_id, detail, note, record_id
FROM triage
WHERE ($case_id IS NULL OR case_id = $case_id) AND ($action IS NULL OR action = $action)
ORDER BY sequence DESC
