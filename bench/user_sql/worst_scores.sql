-- `score_history` by case: the highest score, and the runs spent flagged
SELECT case_id, max(flaky_score) AS worst, count(*) FILTER (WHERE flagged) AS flagged_runs
FROM score_history
WHERE branch = 'main'
GROUP BY case_id ORDER BY flagged_runs DESC, case_id LIMIT 100
