-- One row per case: the last row of its `verdict_history`.
-- @materialize per_case
SELECT * EXCLUDE (launch_id, launch_time, environment, commit_sha, branch, source, url, is_newest)
FROM (
    SELECT *, lead(launch_time) OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment) IS NULL AS is_newest
    FROM verdict_history
)
WHERE is_newest
