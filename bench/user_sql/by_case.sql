-- groups by case: the cases that need the most retries
SELECT case_id, min(name) AS name, count(*) AS runs, sum(retries) AS retries, max(duration_ms) AS longest_ms
FROM case_runs
GROUP BY case_id ORDER BY retries DESC, case_id LIMIT 100
