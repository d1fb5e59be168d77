-- The cases that have become slower for good, with the first slow commit. Those that lose the most time come first.
--
-- @param all boolean = false -- also cases that are gone or were never merged
-- @filters
-- @tool
SELECT
    d.case_id, suite, name, before_ms, after_ms, first_slow_commit, slower_since, environment, median_ms, p95_ms, owners
FROM slower_cases d
LEFT JOIN owner_lists() o ON d.case_id = o.case_id
WHERE ($all OR d.case_id NOT IN (SELECT case_id FROM absent_cases)) AND chosen_case(d.case_id)
ORDER BY after_ms - before_ms DESC, suite, name
