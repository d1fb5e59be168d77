-- Whether it is getting flakier: for each period, the launches, those that were red, those in which only flakes
-- failed, the cases that flaked, those that did for the first time, the confirmed fixes, and the CI time lost.
-- `failed_by_flakes` also counts the launches in which something else failed beside a flake.
--
-- @param period text IN (day, week, month, quarter, all) = 'week' -- what a row covers, in UTC; a week begins on Monday
-- @param by text IN (project, owner) = 'project' -- owner gives a row for each period and owner
-- @param days integer = null -- without `since`, the days to cover, ending with the project's newest launch
-- @filters
-- @tool
WITH parts AS (
    SELECT
        period_of(launch_time) AS span, owner, min(launch_time) AS first_at, count(DISTINCT launch_id) AS launches,
        0 AS red_launches, 0 AS red_by_flakes, 0 AS flaky_cases, 0 AS new_flakes, 0 AS fixed_flakes, 0 AS ci_ms, 0 AS failed_by_flakes
    FROM period_launches($by = 'owner')
    GROUP BY 1, 2
    UNION ALL
    SELECT
        period_of(date), owner, min(launch_time), 0, count_red(), count_red_by_flakes(),
        count(DISTINCT CASE WHEN blame = 'flake' THEN case_id END), count(DISTINCT CASE WHEN launch_time = first_flake_at THEN case_id END),
        0, flake_sum(retry_ms + rerun_ms), count_failed_by_flakes()
    FROM period_failures($by = 'owner')
    GROUP BY 1, 2
    UNION ALL
    SELECT period_of(confirmed_at), owner, min(confirmed_at), 0, 0, 0, 0, 0, count(DISTINCT case_id), 0, 0
    FROM chosen_owners($by = 'owner')
    RIGHT JOIN period_fixes() ON owned_id = case_id
    WHERE $owner IS NULL OR owner IS NOT NULL
    GROUP BY 1, 2
)

SELECT
    COALESCE(span, CAST(min(first_at) AS DATE)) AS period, owner,
    sum(launches) AS launches, sum(red_launches) AS red_launches, sum(red_by_flakes) AS red_by_flakes,
    sum(flaky_cases) AS flaky_cases, sum(new_flakes) AS new_flakes, sum(fixed_flakes) AS fixed_flakes, sum(ci_ms) AS ci_ms,
    per_execution(sum(red_by_flakes), sum(launches)) AS red_by_flakes_rate, sum(failed_by_flakes) AS failed_by_flakes,
    per_execution(sum(failed_by_flakes), sum(launches)) AS failed_by_flakes_rate
FROM parts
GROUP BY span, owner
ORDER BY 1, 2
