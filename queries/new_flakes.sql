-- The cases that flaked for the first time in a period, those that have flaked most in it first.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @filters
-- @tool
SELECT p.case_id, suite, name, first_flake_at, flakes
FROM (
    SELECT case_id, first_flake_at, count(*) AS flakes
    FROM period_failures(false)
    WHERE blame = 'flake' AND in_period(first_flake_at)
    GROUP BY case_id, first_flake_at
) f
JOIN case_paths p ON f.case_id = p.case_id
ORDER BY flakes DESC, suite, name
