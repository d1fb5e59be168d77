-- One row per case and owner, where a case with no owner has `none`.
SELECT case_paths.case_id, COALESCE(owner, 'none') AS owner
FROM case_paths
LEFT JOIN case_owners ON case_paths.case_id = case_owners.case_id
