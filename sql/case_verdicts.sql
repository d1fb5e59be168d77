-- One row per case, with its present verdict, and whether it is still part of the project.
-- `busy_since` is the latest time since which the project, or a case of the suite, has run ten times more.
WITH project AS (
    SELECT
        COALESCE(bool_or(on_main), false) AS has_main,
        max(CASE WHEN on_main THEN busy_since END) AS main_busy_since,
        max(busy_since) AS busy_since
    FROM (
        SELECT on_main, lag(launch_time, context_runs()) OVER (PARTITION BY on_main ORDER BY launch_time) AS busy_since
        FROM (SELECT DISTINCT launch_id, launch_time, is_main(branch, $main_branches) AS on_main FROM launches)
    )
),

suites AS (
    SELECT
        suite,
        max(CASE WHEN ran_on_main THEN busy_since END) AS main_busy_since,
        max(busy_since) AS busy_since,
        max(last_home_run_at) AS last_run_at,
        bool_or(ran_on_main) AS ran_on_main
    FROM deciding_tracks
    GROUP BY suite
)

SELECT
    v.case_id, v.suite, v.name,
    CASE WHEN v.misdated AND v.verdict = 'stable' THEN 'unknown' ELSE v.verdict END AS verdict,
    concat(
        CASE WHEN v.misdated THEN 'A run dated in the future passes for its newest, until that launch is deleted. ' END,
        v.reason,
        CASE WHEN v.broken_environments + v.flaky_environments > 1 THEN concat(
            ' Environments in which it is broken: ', v.broken_environments, '; flaky: ', v.flaky_environments, '.') END,
        CASE WHEN NOT p.has_main THEN no_main_notice($main_branch_list) END
    ) AS reason,
    v.since, v.runs, v.failures, v.failure_rate, v.failure_rate_low, v.failure_rate_high,
    v.last_good_commit, v.first_bad_commit, v.last_failure_launch_id, v.proof_launch_id, v.evidence, v.flake_chance,
    v.environment, v.broken_environments, v.flaky_environments, v.last_run_at,
    -- A case must be absent for longer than its own last ten runs took, or a nightly one would be
    -- gone by noon. A suite that is absent whole may only not have been chosen, and gets two weeks.
    COALESCE(CASE WHEN v.ran_on_main THEN s.main_busy_since ELSE s.busy_since END >= v.last_home_run_at
            AND epoch_seconds(s.last_run_at) - epoch_seconds(v.last_home_run_at) > v.context_seconds
        OR epoch_seconds(CASE WHEN v.ran_on_main THEN p.main_busy_since ELSE p.busy_since END) - epoch_seconds(v.last_run_at)
            > GREATEST(14 * 86400, v.context_seconds), false) AS gone,
    -- A suite that only pull requests run is part of the project all the same.
    p.has_main AND NOT v.ran_on_main AND (s.ran_on_main OR NOT v.on_many_branches) AS unmerged,
    NOT p.has_main AS no_main_launch
FROM (SELECT *, (is_future(last_run_at) AND context_seconds > 30 * 86400) IS TRUE AS misdated FROM deciding_tracks) AS v
JOIN suites s ON v.suite = s.suite
CROSS JOIN project p
