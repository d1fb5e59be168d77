-- One row per track: its newest run, with the verdict as it stands.
-- @materialize per_case
-- @by environment
SELECT * EXCLUDE (launch_id, commit_sha, source, url, kind, passed, run, next_run, next_time, streak_time, streak_commit, mended, proof)
FROM track_wording
WHERE next_time IS NULL
