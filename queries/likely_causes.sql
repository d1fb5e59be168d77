-- The likely causes of failures, each with its evidence and the usual remedy. Silent when the evidence is thin.
--
-- @param case_id text IN known_cases.case_id = null -- only this case
-- @filters
SELECT case_id, suite, name, verdict, cause, evidence, remedy
FROM likely_causes
WHERE chosen_flake() AND chosen_case(likely_causes.case_id)
ORDER BY suite, name, cause, evidence
