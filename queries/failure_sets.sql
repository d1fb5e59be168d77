-- Each set of cases that failed in one launch, and in how many launches exactly that set did.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
SELECT failures, COUNT(*) AS launches, names AS cases, case_ids
FROM chosen_failure_sets()
GROUP BY failures, names, case_ids
ORDER BY launches DESC, failures, cases, case_ids
