-- One row is a case run, with the case's verdict as it stood after that run: see `sql/verdict/case_levels.sql`.
-- The columns from `since` on describe the run's own track, as `environment_verdict` does.
SELECT
    case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, source, url,
    verdict_name(case_level) AS verdict,
    CASE
        WHEN level = case_level THEN reason
        WHEN NOT executed THEN 'Has no result in this launch, and keeps the verdict of its other runs.'
        WHEN on_main THEN 'Has this verdict from another environment or a side branch.'
        ELSE 'Has this verdict from a main branch or another environment.'
    END AS reason,
    since, runs, failures, failure_rate, failure_rate_low, failure_rate_high,
    last_good_commit, first_bad_commit, last_failure_launch_id, proof_launch_id, evidence, flake_chance,
    CASE WHEN on_main AND executed THEN verdict_name(level) END AS environment_verdict
FROM case_levels
