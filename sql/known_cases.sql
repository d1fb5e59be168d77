-- One row per case id that the project has met, old names included.
SELECT case_id FROM case_paths
UNION
SELECT case_id FROM case_scores
UNION
SELECT old_case_id AS case_id FROM case_aliases
