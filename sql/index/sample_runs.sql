-- One row per run of a few cases, which stand for all: any other has the path, and so the owners, of one of
-- them, and ran in the same launches. It has those that have expired too.
SELECT case_id, launch_id, environment
FROM (SELECT min(s.case_id) AS sample_id FROM case_paths p JOIN case_schedules s ON p.case_id = s.case_id GROUP BY path, schedule)
JOIN case_outcomes ON sample_id = case_id
WHERE outcome IS NOT NULL
UNION ALL
SELECT COALESCE(a.case_id, e.case_id), launch_id, environment
FROM case_aliases a
RIGHT JOIN expired_samples e ON old_case_id = e.case_id
