-- The launches in which a case failed, newest first, with the cases that did.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
SELECT launch_id, launch_time, environment, commit_sha, failures, names AS cases, url
FROM launch_failures
WHERE failures > 0
    AND ($commit IS NULL OR starts_with(commit_sha, $commit))
    AND ($launch IS NULL OR starts_with(launch_id, $launch))
    AND chosen_launch()
ORDER BY launch_time DESC, launch_id DESC, environment
