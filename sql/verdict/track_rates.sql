-- One row is a case run, with what its track's window holds, and the chance that the next run flakes.
WITH sums AS (
    SELECT
        *,
        sum(CAST(flaked AS BIGINT)) OVER recent AS recent_flakes,
        sum(CAST(flaked AS BIGINT)) OVER middle AS middle_flakes,
        sum(CAST(flaked AS BIGINT)) OVER whole AS flake_count,
        sum(CAST(main_failure AS BIGINT)) OVER recent AS recent_failures,
        sum(CAST(main_failure AS BIGINT)) OVER whole AS main_failures,
        sum(CAST(attempt_failed OR flaked AND NOT on_main AS BIGINT)) OVER whole AS failures,
        sum(CAST((ended_streak > 0) IS TRUE AS BIGINT)) OVER whole AS recoveries,
        sum(COALESCE(ended_streak, 0)) OVER whole AS recovered_failures,
        min(CASE WHEN notable THEN place END) OVER whole AS trouble_place
    FROM track_streaks
    WINDOW
        recent AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE recent_preceding() PRECEDING),
        middle AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE middle_preceding() PRECEDING),
        whole AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE $verdict_preceding PRECEDING)
),

-- The calm before the first trouble counts only as far as the context.
exposed AS (
    SELECT
        *,
        CAST(executed AS BIGINT)
            * LEAST(place, $verdict_window, COALESCE(place - trouble_place + 1, 0) + context_runs()) AS runs
    FROM sums
)

-- The nested frames weigh a run 6, 2 or 1 by its age. The 50 and the second factor discount a short
-- history and a lone flake, and 0.002 is the chance for a case with no flake at all.
SELECT
    * EXCLUDE (middle_flakes, trouble_place),
    0.002 + CAST((4 * recent_flakes + middle_flakes + flake_count) * flake_count AS DOUBLE)
        / ((4 * LEAST(runs, recent_preceding() + 1) + LEAST(runs, middle_preceding() + 1) + runs + 50) * (flake_count + 1))
        AS flake_chance
FROM exposed
