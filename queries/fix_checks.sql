-- The cases that someone has called fixed, with the rate of failure before and after: relapsed and refuted
-- ones, then those being watched.
--
-- @param status text IN (watching, confirmed, refuted, relapsed) = null -- only this status
-- @param case_id text IN known_cases.case_id = null -- only this case
-- @filters
-- @tool
SELECT * EXCLUDE (project)
FROM fix_checks
WHERE ($status IS NULL OR status = $status) AND ($case_id IS NULL OR case_id = $case_id) AND chosen_case(fix_checks.case_id)
ORDER BY status IN ('refuted', 'relapsed') DESC, status DESC, claimed_at DESC, suite, name
