-- One case's name, file, owners and issue, also if none of its runs count.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT p.case_id, suite, name, path, owners, issue_url
FROM case_paths p
LEFT JOIN owner_lists() o ON p.case_id = o.case_id
LEFT JOIN case_issues i ON p.case_id = i.case_id
WHERE p.case_id = $case_id
