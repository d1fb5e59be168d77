-- Defects, newest first, each with its case's issue in a tracker and present verdict.
--
-- @param status text IN (open, closed, false_positive) = null -- only this status
-- @param category text IN (Flakiness) = null -- only this category
-- @param case_id text IN known_cases.case_id = null -- only this case's
-- @filters
SELECT defects.* EXCLUDE (last_launch_at), issue_url, verdict
FROM defects
LEFT JOIN (SELECT case_id AS judged_id, verdict FROM case_verdicts) ON defects.case_id = judged_id
LEFT JOIN case_issues ON defects.case_id = case_issues.case_id
WHERE ($status IS NULL OR status = $status)
    AND ($category IS NULL OR category = $category)
    AND ($case_id IS NULL OR defects.case_id = $case_id)
    AND chosen_defect()
ORDER BY opened_at DESC, defect_id DESC
