-- One row per track: its newest run, with the verdict as it stands. A refresh keeps these, so that
-- it need judge only the tracks that an upload touched. It counts places no further than they matter.
-- @materialize per_case
SELECT * EXCLUDE (commit_sha, source, url, kind, passed, run, place, streak_time, streak_commit, ended_streak, proof),
    1 AS run, LEAST(place, context_runs() + 1) AS place
FROM track_wording
WHERE next_time IS NULL
