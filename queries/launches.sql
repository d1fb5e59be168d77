-- Launches, newest first, with their counts of flaky runs and of cases left flagged. Under `owner` or `label`
-- the counts are of those runs alone, and `flaky_cases` is NULL.
--
-- @param launch_id text = null -- only this launch
-- @param limit integer = null -- at most this many launches
-- @filters
-- @tool
SELECT
    l.launch_id, l.launch_time, l.environment, l.commit_sha, l.branch, source, url,
    own.cases, own.passed, own.failed, own.cases - own.passed - own.failed AS skipped, own.flaky_runs,
    CASE WHEN $owner IS NULL AND $label IS NULL THEN flaky_cases END AS flaky_cases,
    own.first_attempt_failures > 0 AS first_attempt_red, own.failed > 0 AS final_red
FROM launches l
JOIN chosen_launches() own ON l.launch_id = own.launch_id AND l.environment = own.environment
WHERE $launch_id IS NULL OR l.launch_id = $launch_id
ORDER BY l.launch_time DESC, l.launch_id DESC, l.environment DESC
LIMIT $limit
