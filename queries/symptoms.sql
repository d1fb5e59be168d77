-- The likely causes that one case's failures show by themselves. `likely_causes` adds those of order.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT cause, evidence, remedy FROM symptoms WHERE case_id = $case_id ORDER BY cause, evidence
