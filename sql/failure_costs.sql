-- One row per case run in which an attempt failed, with what that cost. A re-run's time goes to the
-- cases that had failed in the job's run before it, in equal parts.
WITH runs AS (
    SELECT
        case_id, launch_id, environment, min(launch_time) AS launch_time, max(branch) AS branch,
        bool_or(failed) AS failed_job,
        bool_or(failed AND failed_cases = 1) AS red_alone,
        NOT bool_or(failed AND next_job_ms IS NULL) AS rescued,
        count(CASE WHEN failed THEN next_job_ms END) AS reruns,
        sum(retries) AS retries,
        sum(retry_ms) AS retry_ms,
        COALESCE(sum(CASE WHEN failed THEN next_job_ms / failed_cases END), 0) AS rerun_ms
    FROM job_failures
    GROUP BY case_id, launch_id, environment
),
turns AS (
    SELECT
        launch_id, environment, is_main(branch, $main_branches) AS on_main,
        CAST(row_number() OVER (PARTITION BY environment, branch ORDER BY launch_time, launch_id) AS BIGINT) AS turn
    FROM launch_totals
),
-- Final failures in consecutive launches of a branch share a `streak`.
streaks AS (
    SELECT
        runs.*,
        on_main,
        CASE WHEN NOT rescued THEN
            turn - CAST(row_number() OVER (PARTITION BY case_id, runs.environment, branch, rescued ORDER BY turn) AS BIGINT)
        END AS streak
    FROM turns
    JOIN runs ON turns.launch_id = runs.launch_id AND turns.environment = runs.environment
    LEFT ANTI JOIN incidents ON runs.launch_id = incidents.launch_id AND runs.environment = incidents.environment
)
-- A long streak is a regression, or a pull request's own fault, and no cost of flakiness.
SELECT * EXCLUDE (streak)
FROM streaks
QUALIFY rescued OR count(*) OVER (PARTITION BY case_id, environment, branch, streak)
    < CASE WHEN on_main THEN context_runs() ELSE 4 END
