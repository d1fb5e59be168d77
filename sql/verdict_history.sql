-- One row is a case run, with the case's verdict as it stood after that run: the gravest among its
-- tracks. The columns from `since` on describe the run's own track, as `environment_verdict` does.
--
-- A run speaks for its track until the track's next run, or until the track lapses. A `tick` puts
-- both on one scale: it rises with the time and, within one second, with the run.
WITH terms AS (
    SELECT
        *,
        epoch_seconds(launch_time) * 1000000000 + run AS tick,
        LEAST(epoch_seconds(next_time) * 1000000000 + next_run, lapses_at(launch_time, on_main) * 1000000000) AS ends
    FROM track_wording
),

-- Time passes for a main branch only when it runs, so no number of pull requests outdates it.
standing AS (
    SELECT
        *,
        max(CASE WHEN on_main THEN tick END) OVER so_far AS main_tick,
        max(CASE WHEN level = broken() THEN ends END) OVER so_far AS broken_until,
        max(CASE WHEN level = flaky() AND on_main THEN ends END) OVER so_far AS flaky_until,
        max(CASE WHEN level = flaky() AND NOT on_main THEN ends END) OVER so_far AS proven_until,
        max(CASE WHEN level = suspect() THEN ends END) OVER so_far AS suspect_until,
        max(CASE WHEN level = stable() THEN ends END) OVER so_far AS stable_until
    FROM terms
    WINDOW so_far AS (PARTITION BY case_id ORDER BY launch_time, launch_id, environment ROWS UNBOUNDED PRECEDING)
),

combined AS (
    SELECT
        *,
        CASE
            WHEN broken_until > main_tick THEN broken()
            WHEN flaky_until > main_tick OR proven_until > tick THEN flaky()
            WHEN suspect_until > main_tick THEN suspect()
            WHEN stable_until > main_tick THEN stable()
            ELSE unproven()
        END AS case_level
    FROM standing
)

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
FROM combined
