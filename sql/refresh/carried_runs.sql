-- One row per case run that the next refresh needs, so that it reads no history. Launches that
-- finish out of order land among a case's newest runs. Older ones are `settled`: for a run that
-- arrives among those, the case is replayed from its attempts.
-- @materialize per_case
WITH aged AS (
    SELECT
        runs.*,
        is_counted(runs.branch) AS counted,
        is_main(runs.branch, $main_branches) AS on_main,
        incidents.launch_id IS NOT NULL AS incident,
        count(*) OVER later AS age,
        last_value(CAST(runs.launch_time AS BIGINT)) OVER later - CAST(runs.launch_time AS BIGINT) AS age_us
    FROM incidents
    RIGHT JOIN case_runs AS runs ON runs.launch_id = incidents.launch_id AND runs.environment = incidents.environment
    WINDOW later AS (
        PARTITION BY case_id ORDER BY runs.launch_time, runs.launch_id, runs.environment
        ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
    )
),

marked AS (
    SELECT
        *,
        age > 200 OR age > 10 AND age_us > 2 * 3600 * 1000000 AS settled,
        (outcome = 'pass') IS TRUE AS passed,
        ((outcome = 'fail') IS TRUE OR flaky_run) AND NOT incident AS troubled
    FROM aged
),

-- The rule reads a case's last runs, and the verdict those of each track: see sql/verdict/.
by_case AS (
    SELECT
        *,
        age <= $longest_last OR NOT settled OR lead(settled) OVER later IS NOT TRUE
            OR counted AND sum(CAST(counted AND settled AS BIGINT)) OVER later <= greatest($window, strip_runs())
            AS is_recent,
        CASE WHEN counted AND settled THEN track_kind(on_main, outcome IS NOT NULL) ELSE -1 END AS kind,
        troubled AND (on_main OR flaky_run) AS stumbled
    FROM marked
    WINDOW later AS (
        PARTITION BY case_id ORDER BY launch_time, launch_id, environment
        ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
    )
),

by_track AS (
    SELECT
        *,
        count(*) OVER later AS track_age,
        on_main AND outcome IS NOT NULL AND NOT passed AND lag(passed) OVER calm IS NOT FALSE AS starts_streak,
        on_main AND passed AND lead(passed) OVER calm IS FALSE AS precedes_streak,
        stumbled AND sum(CAST(stumbled AS BIGINT)) OVER calm = 1 AS starts_spell
    FROM by_case
    WINDOW
        later AS (PARTITION BY case_id, environment, kind ORDER BY launch_time, launch_id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
        calm AS (PARTITION BY case_id, environment, kind ORDER BY launch_time, launch_id ROWS clearing_runs() PRECEDING)
),

candidates AS (
    SELECT *, track_age <= verdict_reach($verdict_window) AS in_reach
    FROM by_track
    WHERE is_recent OR kind >= 0 AND (track_age <= verdict_reach($verdict_window) OR starts_streak OR precedes_streak OR starts_spell)
),

-- The latest streak and spell keep their beginnings, however old, while a run in reach belongs to them.
beginnings AS (
    SELECT
        *,
        max(CASE WHEN in_reach AND troubled THEN track_age END) OVER track AS trouble_age,
        CASE WHEN bool_or(in_reach AND NOT passed AND (troubled OR track_age = 1)) OVER track
            AND min(CASE WHEN NOT passed AND (troubled OR track_age = 1) THEN track_age END) OVER track
                <= min(CASE WHEN starts_streak THEN track_age END) OVER track
        THEN min(CASE WHEN starts_streak THEN track_age END) OVER track END AS streak_age,
        CASE WHEN bool_or(in_reach AND stumbled) OVER track THEN min(CASE WHEN starts_spell THEN track_age END) OVER track END
            AS spell_age
    FROM candidates
    WINDOW track AS (
        PARTITION BY case_id, environment, kind ORDER BY launch_time, launch_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
)

SELECT * EXCLUDE (
    counted, on_main, incident, age, age_us, passed, troubled, is_recent, kind, stumbled,
    track_age, starts_streak, precedes_streak, starts_spell, in_reach, trouble_age, streak_age, spell_age
)
FROM beginnings
WHERE is_recent
    OR in_reach AND track_age <= greatest(1, trouble_age, streak_age, spell_age) + context_runs()
    OR track_age IN (spell_age, streak_age, streak_age + 1)
