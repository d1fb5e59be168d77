-- One row is a case run, with the case's verdict after that run as `case_level`: the gravest among its tracks.
--
-- A run speaks for its track until the track's next run, or until the track lapses. An `instant` puts
-- both on one scale: it rises with the time and, within one second, with the run.
WITH terms AS (
    SELECT
        *,
        epoch_seconds(launch_time) * 1000000000 + run AS instant,
        LEAST(epoch_seconds(next_time) * 1000000000 + next_run, lapses_at(launch_time, on_main) * 1000000000) AS ends
    FROM track_wording
),

-- Time passes for a main branch only when it runs, so no number of pull requests outdates it.
standing AS (
    SELECT
        *,
        max(CASE WHEN on_main THEN instant END) OVER so_far AS main_instant,
        max(CASE WHEN level = broken() THEN ends END) OVER so_far AS broken_until,
        max(CASE WHEN level = flaky() AND on_main THEN ends END) OVER so_far AS flaky_until,
        max(CASE WHEN level = flaky() AND NOT on_main THEN ends END) OVER so_far AS proven_until,
        max(CASE WHEN level = suspect() THEN ends END) OVER so_far AS suspect_until,
        max(CASE WHEN level = stable() THEN ends END) OVER so_far AS stable_until
    FROM terms
    WINDOW so_far AS (PARTITION BY case_id ORDER BY launch_time, launch_id, environment ROWS UNBOUNDED PRECEDING)
)

SELECT
    * EXCLUDE (broken_until, flaky_until, proven_until, suspect_until, stable_until),
    CASE
        WHEN broken_until > main_instant THEN broken()
        WHEN flaky_until > main_instant OR proven_until > instant THEN flaky()
        WHEN suspect_until > main_instant THEN suspect()
        WHEN stable_until > main_instant THEN stable()
        ELSE unproven()
    END AS case_level
FROM standing
