-- Each owner's cases, their flake rate over the rule's window, and what their flakes cost in a period:
-- `red_launches` are those in which only flakes failed among its cases. The owner `none` has the cases that no
-- rule gives one. A case with two owners counts for both.
--
-- @param days integer = 30 -- without `since`, the days of cost to count, ending with the project's newest launch
-- @filters
-- @tool
WITH parts AS (
    SELECT
        owner, count(*) AS cases,
        count(CASE WHEN open_flake THEN 1 END) AS flaky_cases, count(CASE WHEN verdict = 'broken' THEN 1 END) AS broken_cases,
        per_execution(sum(flaky_runs), sum(executions)) AS flake_rate, 0 AS red_launches, 0 AS reruns, 0 AS ci_ms
    FROM chosen_owners(true)
    JOIN chosen_cases() ON owned_id = case_id
    GROUP BY owner
    UNION ALL
    SELECT owner, 0, 0, 0, NULL, count_red_by_flakes(), flake_sum(reruns), flake_sum(retry_ms + rerun_ms)
    FROM period_failures(true)
    GROUP BY owner
)

SELECT
    owner, sum(cases) AS cases, sum(flaky_cases) AS flaky_cases, sum(broken_cases) AS broken_cases, max(flake_rate) AS flake_rate,
    sum(red_launches) AS red_launches, sum(reruns) AS reruns, sum(ci_ms) AS ci_ms
FROM parts
GROUP BY owner
ORDER BY red_launches DESC, ci_ms DESC, flaky_cases DESC, owner
