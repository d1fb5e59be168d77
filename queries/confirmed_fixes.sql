-- The fixes that were confirmed in a period, newest first, with their status now.
--
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @filters
SELECT case_id, suite, name, confirmed_at, status
FROM period_fixes() f
WHERE chosen_owner(f.case_id)
ORDER BY confirmed_at DESC, suite, name
