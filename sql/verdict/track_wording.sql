-- One row is a case run, with its track's verdict in words, and the launches and commits behind it.
WITH cited AS (
    SELECT
        *,
        last_value(ended_streak) IGNORE NULLS OVER whole AS last_ended_streak,
        max(CASE WHEN ended_streak > 0 THEN launch_time END) OVER whole AS recovery_time,
        max(CASE WHEN attempt_failed THEN period_time END) OVER whole AS flaky_time,
        last_value(CASE WHEN attempt_failed OR proof THEN failure_launch_id END) IGNORE NULLS OVER whole AS last_failure_launch_id,
        last_value(CASE WHEN proof THEN failure_launch_id END) IGNORE NULLS OVER whole AS proof_launch_id,
        lead(run) OVER whole AS next_run,
        lead(launch_time) OVER whole AS next_time,
        min(launch_time) OVER context AS context_time,
        first_value(branch) OVER context AS context_branch
    FROM track_verdicts
    WINDOW
        whole AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE $verdict_preceding PRECEDING),
        context AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE context_runs() PRECEDING)
),

-- Only a regression, present or fixed, has commits to blame.
blame AS (
    SELECT
        *,
        (level = broken() AND streak > 0
            OR level < suspect() AND last_ended_streak >= CASE WHEN flake_count >= 3 THEN context_runs() ELSE 2 END) IS TRUE AS blamed
    FROM cited
)

SELECT
    case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, source, url,
    on_main, executed, kind, passed, run, next_run, next_time, place, context_time, context_branch,
    level, streak, streak_time, ended_streak, proof,
    concat(
        CASE
            WHEN level = broken() AND streak < context_runs() AND mostly_fails THEN concat(
                'Failed ', recent_failures, ' of its last ', LEAST(runs, recent_preceding() + 1), ' runs')
            WHEN level = broken() THEN concat(
                'Failed ', CASE WHEN place - streak_place >= $verdict_window THEN 'at least ' END, streak,
                ' times without recovering', ', first on commit ' || short_commit(NULLIF(bad_revision, '')),
                CASE WHEN is_flaky THEN ': too many for the flake that it was' END)
            WHEN level = flaky() AND proof_age < clearing_runs() THEN concat(
                'Both failed and passed on the same code (launch ', proof_launch_id, ')')
            WHEN level = flaky() THEN concat('Failed and recovered ', flake_count, ' separate times in ', runs, ' runs')
            WHEN level = suspect() AND streak = 0 THEN 'Failed in an incident: too early to tell an outage from a regression'
            WHEN level = suspect() THEN 'Has just failed: too early to tell a flake from a regression'
            WHEN NOT on_main THEN 'Has no recent result on a main branch'
            WHEN level = unproven() THEN concat('Too few recent results to judge: ', runs, ' of the ', context_runs(), ' needed')
            WHEN blamed THEN concat('Was broken', ' by commit ' || short_commit(NULLIF(bad_revision, '')), ' and has recovered')
            WHEN flake_count >= 3 THEN 'Was flaky, and has since passed for longer than its failure rate would allow'
            WHEN failures = 1 THEN 'Failed once and has passed since'
            WHEN failures > 1 THEN concat('Failed ', failures, ' times in ', runs, ' runs: too seldom to call it flaky')
            ELSE 'No recent failure counts against it'
        END,
        '.', CASE WHEN level >= suspect() THEN ' Seen in ' || NULLIF(environment, '') || '.' END
    ) AS reason,
    CASE
        WHEN level = broken() AND blamed THEN streak_time
        WHEN level >= flaky() THEN flaky_time
        WHEN level = stable() AND last_ended_streak > 0 THEN recovery_time
    END AS since,
    runs,
    failures,
    CAST(failures AS DOUBLE) / NULLIF(runs, 0) AS failure_rate,
    rate_low(failures, runs) AS failure_rate_low,
    rate_high(failures, runs) AS failure_rate_high,
    CASE WHEN blamed THEN NULLIF(good_revision, '') END AS last_good_commit,
    CASE WHEN blamed THEN NULLIF(bad_revision, '') END AS first_bad_commit,
    NULLIF(bad_revision, '') AS streak_commit,
    last_failure_launch_id,
    proof_launch_id,
    CASE
        WHEN retried THEN 'passed on retry'
        WHEN failed_after_passing THEN 'failed on a commit that had passed'
        WHEN passed_after_failing THEN 'passed on a commit that had failed'
        WHEN main_failure THEN 'failed'
        WHEN ended_streak > 0 THEN 'recovered'
    END AS evidence,
    CASE WHEN executed AND (on_main OR flake_count > 0) THEN flake_chance END AS flake_chance
FROM blame
