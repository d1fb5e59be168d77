-- What the last run of `isolate` found for each case.
--
-- @param case_id text IN known_cases.case_id = null -- only for this case
SELECT case_id, role, other_case_id, other_suite, other_name, finding, command, recorded_at, author, stands
FROM case_experiments
WHERE $case_id IS NULL OR case_id = $case_id
ORDER BY recorded_at DESC, other_suite, other_name
