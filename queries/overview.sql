-- The headline figures: rates over a range of days, and the present counts of cases and defects. Where no
-- retry is recorded, `flake_rate` is 0 and says nothing: read `red_by_flakes_rate`.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @filters
WITH period AS (
    SELECT
        min(date) AS first_day, max(date) AS last_day,
        coalesce(sum(executions), 0) AS executions,
        coalesce(sum(flaky_runs), 0) AS flaky_runs,
        coalesce(sum(retries), 0) AS retries,
        coalesce(sum(retry_ms), 0) AS retry_ms,
        per_execution(sum(flaky_runs), sum(executions)) AS flake_rate,
        per_execution(sum(passes), sum(executions)) AS success_rate,
        per_execution(sum(retries), sum(executions)) AS retry_burden,
        per_execution(sum(first_attempt_failures), sum(executions)) AS first_attempt_failure_rate
    FROM chosen_days()
),

cases AS (
    SELECT
        count(*) AS cases,
        count(CASE WHEN flagged THEN 1 END) AS flagged_cases,
        count(CASE WHEN open_flake THEN 1 END) AS flaky_cases,
        count(CASE WHEN verdict = 'broken' THEN 1 END) AS broken_cases
    FROM chosen_cases()
)

SELECT
    period.*, target_flake_rate, cases, flagged_cases, open_defects, flaky_cases, broken_cases,
    launches, red_launches, red_by_flakes, per_execution(red_by_flakes, launches) AS red_by_flakes_rate,
    failed_by_flakes, retries > 0 AS retries_recorded
FROM period
CROSS JOIN (SELECT target_flake_rate FROM settings)
CROSS JOIN cases
CROSS JOIN (SELECT count(*) AS open_defects FROM defects WHERE status = 'open' AND chosen_case(defects.case_id))
CROSS JOIN (SELECT count(DISTINCT launch_id) AS launches FROM period_launches(false))
CROSS JOIN (
    SELECT count_red() AS red_launches, count_red_by_flakes() AS red_by_flakes, count_failed_by_flakes() AS failed_by_flakes
    FROM period_failures(false)
    WHERE failed_job
)
