-- The cases that are broken or flaky, with the reason, the likeliest to flake first. While no launch
-- is on a main branch, it also lists those that fail and cannot be judged.
--
-- @param verdict text IN (flaky, broken, stable, unknown) = null -- list this verdict instead
-- @param all boolean = false -- also cases that are gone, archived or were never merged
-- @filters
SELECT v.case_id, v.suite, v.name, verdict, since, failure_rate, reason, flake_chance, environment
FROM case_verdicts v
LEFT JOIN case_scores s ON v.case_id = s.case_id
WHERE (verdict = $verdict OR $verdict IS NULL AND (verdict IN ('flaky', 'broken') OR no_main_launch AND s.failures > 0))
    AND ($all OR NOT gone AND NOT unmerged AND archived IS NOT TRUE)
    AND chosen_case(v.case_id) AND chosen_verdict(v.case_id, verdict)
ORDER BY verdict, CASE WHEN verdict = 'flaky' THEN flake_chance END DESC, failure_rate DESC, v.suite, v.name
