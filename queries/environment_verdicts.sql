-- One case's verdict in each environment, as of its last result there on a main branch.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT environment, verdict, last_run_at, since, failures, runs, flake_chance, last_good_commit, first_bad_commit
FROM case_environments
WHERE case_id = $case_id
ORDER BY verdict, environment
