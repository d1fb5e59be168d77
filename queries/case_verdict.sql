-- One case's verdict, with its reason, its failure rate and the commits and launches that show it.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT * EXCLUDE (project, evidence)
FROM case_verdicts
WHERE case_id = $case_id
