-- Each set of cases that failed in one launch, and in how many launches exactly that set did.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
SELECT failures, COUNT(*) AS launches, names AS cases, case_ids
FROM launch_failures
WHERE ($commit IS NULL OR starts_with(commit_sha, $commit))
    AND ($launch IS NULL OR starts_with(launch_id, $launch))
    AND chosen_launch()
GROUP BY failures, names, case_ids
ORDER BY launches DESC, failures, cases, case_ids
