-- The launches in which a case failed, newest first, with the cases that did.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
-- @tool
SELECT s.launch_id, s.launch_time, s.environment, s.commit_sha, failures, names AS cases, url
FROM chosen_failure_sets() s
JOIN launch_totals l ON s.launch_id = l.launch_id AND s.environment = l.environment
WHERE failures > 0
ORDER BY s.launch_time DESC, s.launch_id DESC, s.environment
