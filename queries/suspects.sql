-- The cases that seem to make a flake fail by running before it, by not doing so, or by running beside it.
--
-- @param case_id text IN known_cases.case_id = null -- only this flake's
-- @tool
SELECT
    case_id, suite, name, rank, role, other_case_id, other_suite, other_name, evidence,
    environment, reach, runs_with, failures_with, runs_without, failures_without
FROM suspects
WHERE chosen_flake()
ORDER BY suite, name, rank, other_suite, other_name
