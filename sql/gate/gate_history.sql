-- One row is a run that bears on a `job` of the launch being gated: the newest of a track, or one that failed.
-- `gate` supplies the `reported_attempts`, and as `track_runs` the runs that bear on them, from before the launch.
WITH earlier AS (
    SELECT
        case_id, runs.launch_id, launch_time, runs.environment, on_main, executed, kind, passed, place, level, reason, failures,
        flake_chance, streak_commit, ended_streak, proof, proof_launch_id, evidence, branch
    FROM track_wording AS runs
),

hindsight AS (
    SELECT
        *,
        first_value(place) OVER newest_first - place + 1 AS age,
        first_value(level) OVER newest_first AS last_level,
        first_value(passed) OVER newest_first AS last_passed,
        first_value(streak_commit) OVER newest_first AS broken_since_commit,
        first_value(lapses_at(launch_time, on_main)) OVER newest_first AS lapses_at,
        last_value(ended_streak) IGNORE NULLS OVER newest_first AS streak_length,
        min(CASE WHEN passed THEN place END) OVER newest_first AS episode,
        (launch_id = last_value(CASE WHEN proof THEN proof_launch_id END) IGNORE NULLS OVER newest_first) IS TRUE AS disproved,
        NOT on_main AND branch <> lag(branch) OVER newest_first AS changes_branch
    FROM earlier
    WINDOW newest_first AS (PARTITION BY case_id, environment, kind ORDER BY place DESC ROWS UNBOUNDED PRECEDING)
),

telling AS (
    SELECT
        runs.*, job,
        environment = job AS here,
        -- A side branch may not vouch for a flake that it brought.
        (NOT on_main AND branch = job_branch) IS TRUE AS on_this_branch
    FROM gated_cases
    JOIN (SELECT *, bool_or(changes_branch) OVER (PARTITION BY case_id) IS TRUE AS on_many_branches FROM hindsight) AS runs
        ON gated_cases.case_id = runs.case_id
    WHERE age = 1 OR age <= $verdict_window AND (NOT passed OR proof)
),

-- Other environments speak for a case that has no history on main in this one, and those in which
-- it is flaky also while that history is too short to judge.
scoped AS (
    SELECT
        *,
        on_many_branches OR bool_or(NOT on_this_branch) OVER of_case AS known_elsewhere,
        here OR COALESCE(max(CASE WHEN on_main AND executed AND here THEN place END) OVER of_case, 0)
            < CASE WHEN last_level = flaky() THEN context_runs() ELSE 1 END AS speaks,
        lapses_at > epoch_seconds(
            CASE WHEN on_main THEN max(CASE WHEN on_main THEN launch_time END) OVER of_case ELSE max(launch_time) OVER of_case END
        ) AS live
    FROM telling
    WINDOW of_case AS (PARTITION BY case_id, job)
)

SELECT
    case_id, job, launch_id, environment, on_main, age, speaks, speaks AND live AS counts,
    known_elsewhere, level, reason, failures, flake_chance, broken_since_commit,
    CASE WHEN NOT (on_main OR is_merge_queue(branch)) THEN branch END AS witness,
    concat(environment, ' ', on_main, ' ', COALESCE(episode, 0)) AS episode,
    CASE
        WHEN NOT (speaks AND live AND executed) OR on_this_branch THEN NULL
        WHEN on_main AND last_level IN (broken(), suspect()) AND NOT passed
            AND (streak_length IS NULL OR last_passed AND age <= recent_preceding()) THEN 'already_broken'
        WHEN disproved OR evidence = 'failed' AND streak_length < context_runs() THEN 'flake'
    END AS vouches_for,
    disproved OR (streak_length <= 2) IS TRUE AS brief
FROM scoped
