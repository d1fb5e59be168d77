-- One row per case: its present verdict, the newest run of the track that explains it, and when and
-- where the case has lately run, from which `case_verdicts` tells whether it is gone.
-- @materialize per_case
WITH tracks AS (
    SELECT
        *,
        last_value(case_level) OVER of_case AS present_level,
        ends > CASE WHEN on_main THEN last_value(main_instant) OVER of_case ELSE last_value(instant) OVER of_case END AS live,
        max(launch_time) OVER of_case AS last_run_at,
        max(CASE WHEN on_main THEN launch_time END) OVER of_case AS last_main_run_at
    FROM case_levels
    WHERE next_time IS NULL
    WINDOW of_case AS (
        PARTITION BY case_id ORDER BY launch_time, launch_id, environment
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
),

-- A case's home is the main branches, or the side branches if it has never run on a main one.
weighed AS (
    SELECT
        *,
        on_main OR last_main_run_at IS NULL AS at_home,
        COALESCE(last_main_run_at, last_run_at) AS last_home_run_at
    FROM tracks
),

summed AS (
    SELECT
        *,
        sum(CAST(live AND on_main AND level = broken() AS BIGINT)) OVER of_case AS broken_environments,
        sum(CAST(live AND on_main AND level = flaky() AS BIGINT)) OVER of_case AS flaky_environments,
        max(CASE WHEN at_home AND place > context_runs() THEN context_time END) OVER of_case AS busy_since,
        max(CASE WHEN at_home AND launch_time = last_home_run_at THEN epoch_seconds(launch_time) - epoch_seconds(context_time) END)
            OVER of_case AS context_seconds,
        bool_or(NOT on_main AND branch <> context_branch) OVER of_case AS on_many_branches
    FROM weighed
    WINDOW of_case AS (PARTITION BY case_id)
)

SELECT
    case_id, suite, name,
    verdict_name(present_level) AS verdict,
    reason, since, runs, failures, failure_rate, failure_rate_low, failure_rate_high,
    last_good_commit, first_bad_commit, last_failure_launch_id, proof_launch_id, evidence, flake_chance,
    CASE WHEN level >= suspect() THEN environment END AS environment,
    broken_environments, flaky_environments,
    last_run_at, last_home_run_at, last_main_run_at IS NOT NULL AS ran_on_main, on_many_branches, busy_since, context_seconds
FROM summed
WHERE live AND level = present_level
QUALIFY row_number() OVER (
    PARTITION BY case_id
    ORDER BY on_main DESC, streak DESC, flake_chance DESC NULLS LAST, failures DESC, runs DESC, launch_time DESC,
        summed.environment, executed
) = 1
