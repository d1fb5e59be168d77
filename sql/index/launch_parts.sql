-- One row per account that some attempts give of their launch. Its shards may differ, as in their time.
SELECT DISTINCT launch_id, environment, launch_time, commit_sha, branch, source, url, false AS expired
FROM attempts
