-- Launches in which many cases failed together, newest first. They count against no case.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
-- @tool
SELECT launch_id, launch_time, environment, commit_sha, branch, onset_launch_id, cases, failed, newly_failed, url
FROM incidents
WHERE chosen_batch()
    AND run_key('', incidents.launch_id, incidents.environment) IN (SELECT run_key('', launch_id, environment) FROM chosen_launches() WHERE failed > 0)
ORDER BY launch_time DESC, launch_id DESC, environment
