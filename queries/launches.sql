-- Launches, newest first, with their counts of flaky runs and of cases left flagged.
--
-- @param launch_id text = null -- only this launch
-- @param limit integer = null -- at most this many launches
-- @filters
SELECT
    launch_id, launch_time, environment, commit_sha, branch, source, url,
    cases, passed, failed, skipped, flaky_runs, flaky_cases, first_attempt_red, final_red
FROM launches
WHERE ($launch_id IS NULL OR launch_id = $launch_id) AND chosen_launch()
ORDER BY launch_time DESC, launch_id DESC, environment DESC
LIMIT $limit
