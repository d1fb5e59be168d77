-- One case's verdict in each environment, as of its last result there on a main branch.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT
    environment, environment_verdict AS verdict, launch_time AS last_run_at,
    since, failures, runs, flake_chance, last_good_commit, first_bad_commit
FROM (
    SELECT *, row_number() OVER (PARTITION BY case_id, environment ORDER BY launch_time DESC, launch_id DESC) AS age
    FROM verdict_history
    WHERE case_id = $case_id AND environment_verdict IS NOT NULL
)
WHERE age = 1
ORDER BY verdict, environment
