-- One case: its file, owners and issue, and its scores and verdict if any of its runs count.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT
    p.case_id, p.suite, p.name, path, owners, issue_url,
    executions, passes, s.failures, flaky_score, flagged, flake_rate, retry_burden, archived, critical,
    verdict, reason, since, flake_chance, first_bad_commit, last_run_at, gone, unmerged
FROM case_paths p
LEFT JOIN owner_lists() o ON p.case_id = o.case_id
LEFT JOIN case_issues i ON p.case_id = i.case_id
LEFT JOIN case_scores s ON p.case_id = s.case_id
LEFT JOIN case_verdicts v ON p.case_id = v.case_id
WHERE p.case_id = $case_id
