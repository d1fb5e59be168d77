-- One row per case, with its present verdict, and whether it is still part of the project.
-- @materialize stored
SELECT
    v.case_id, v.suite, v.name,
    v.verdict,
    concat(
        v.reason,
        CASE WHEN v.broken_environments + v.flaky_environments > 1 THEN concat(
            ' It is ',
            CASE WHEN v.broken_environments > 0 THEN concat('broken in ', v.broken_environments) ELSE concat('flaky in ', v.flaky_environments) END,
            CASE WHEN v.broken_environments = 1 THEN ' environment' ELSE ' environments' END,
            CASE WHEN v.broken_environments > 0 AND v.flaky_environments > 0 THEN concat(' and flaky in ', v.flaky_environments) END,
            '.') END,
        CASE WHEN p.no_main_launch THEN no_main_notice($main_branch_list) END
    ) AS reason,
    v.since, v.runs, v.failures, v.failure_rate, v.failure_rate_low, v.failure_rate_high,
    v.last_good_commit, v.first_bad_commit, v.last_failure_launch_id, v.proof_launch_id, v.evidence, v.flake_chance,
    v.environment, v.broken_environments, v.flaky_environments, v.last_run_at,
    p.gone, p.unmerged, p.no_main_launch
FROM case_presence p
JOIN deciding_tracks v ON p.case_id = v.case_id
