-- One row is a case run, with its track's latest streak and flaky period, and whether the run
-- flaked: a failure that went away.
--
-- A streak is the failures on a main branch from one pass to the next. Those in an incident can
-- begin it, but add nothing to its length. A flaky period is failed attempts with no long calm between them.
WITH counted AS (
    SELECT
        *,
        on_main AND executed AND NOT passed AND passed_before IS NOT FALSE AS starts_streak,
        sum(CAST(main_failure AS BIGINT)) OVER so_far AS failures_so_far,
        sum(CAST(main_failure AS BIGINT)) OVER context AS context_failures,
        attempt_failed AND sum(CAST(attempt_failed AS BIGINT)) OVER calm = 1 AS starts_period
    FROM track_evidence
    WINDOW
        so_far AS (PARTITION BY case_id, environment, kind ORDER BY place ROWS UNBOUNDED PRECEDING),
        context AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE context_runs() PRECEDING),
        calm AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE clearing_runs() PRECEDING)
),

-- A refresh gives it the runs that began these, however old, so each is the true beginning.
begun AS (
    SELECT
        *,
        failures_so_far - max(CASE WHEN starts_streak THEN failures_so_far - CAST(main_failure AS BIGINT) END) OVER so_far
            AS streak_failures,
        max(CASE WHEN starts_streak THEN place END) OVER so_far AS streak_place,
        max(CASE WHEN starts_streak THEN launch_time END) OVER so_far AS streak_time,
        last_value(CASE WHEN starts_streak THEN COALESCE(revision, '') END) IGNORE NULLS OVER so_far AS bad_revision,
        last_value(CASE WHEN starts_streak THEN COALESCE(revision_before, '') END) IGNORE NULLS OVER so_far AS good_revision,
        max(CASE WHEN starts_period THEN launch_time END) OVER so_far AS period_time
    FROM counted
    WINDOW so_far AS (PARTITION BY case_id, environment, kind ORDER BY place ROWS UNBOUNDED PRECEDING)
),

-- `ended_streak` is the length of the streak that this run ends, counted as far as the context goes.
ended AS (
    SELECT
        *,
        CASE WHEN on_main AND passed AND NOT passed_before THEN LEAST(streak_failures, context_failures) END AS ended_streak
    FROM begun
)

SELECT
    * EXCLUDE (starts_streak, starts_period, failures_so_far, context_failures),
    retried OR (ended_streak BETWEEN 1 AND context_runs() - 1) IS TRUE OR passed_after_failing AND NOT on_main AS flaked,
    attempt_failed OR proof OR (ended_streak > 0) IS TRUE AS notable
FROM ended
