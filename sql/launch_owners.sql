-- One row per launch, environment and owner of a case that ran there, where a case with no owner has `none`.
SELECT DISTINCT launch_id, environment, owner
FROM cases_by_owner o
JOIN sample_runs r ON o.case_id = r.case_id
