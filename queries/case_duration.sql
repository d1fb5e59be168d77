-- One case's usual time, and whether it has become slower.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT * EXCLUDE (project) FROM case_durations WHERE case_id = $case_id
