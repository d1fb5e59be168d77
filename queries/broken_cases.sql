-- The cases that are broken on a main branch, with their first bad commit: critical ones, then the newest.
--
-- @filters
-- @tool
SELECT
    v.case_id, v.suite, v.name, s.critical IS TRUE AS critical, owners, environment,
    since, last_good_commit, first_bad_commit, last_run_at, reason
FROM case_verdicts v
LEFT JOIN case_scores s ON v.case_id = s.case_id
LEFT JOIN owner_lists() o ON v.case_id = o.case_id
WHERE verdict = 'broken' AND NOT gone AND NOT unmerged AND archived IS NOT TRUE
    AND chosen_case(v.case_id) AND chosen_verdict(v.case_id, verdict)
ORDER BY 4 DESC, since DESC NULLS LAST, v.suite, v.name
