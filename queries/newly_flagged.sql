-- The cases whose defect opened lately and is still open, newest first.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @param all boolean = false -- also cases that are gone or were never merged
-- @filters
SELECT
    defects.case_id, defects.suite, defects.name, flaky_score, flagged, passes, failures,
    defect_id, opened_at, opened_launch_id, verdict
FROM defects
LEFT JOIN (SELECT case_id AS judged_id, verdict FROM case_verdicts) ON defects.case_id = judged_id
JOIN case_scores ON defects.case_id = case_scores.case_id
WHERE status = 'open'
    AND ($all OR defects.case_id NOT IN (SELECT case_id FROM absent_cases))
    AND in_period(opened_at) AND chosen_case(defects.case_id)
ORDER BY opened_at DESC, defects.suite, defects.name
