-- One row per case. Cases with results in just the same launches have the same `schedule`, which tells nothing else.
-- The store gives it from the outcome index, with no row for each run.
SELECT case_id, md5(string_agg(concat(launch_id, chr(31), environment), chr(30) ORDER BY launch_id, environment)) AS schedule
FROM case_outcomes
WHERE outcome IS NOT NULL
GROUP BY case_id
