-- One row per case and environment, with the verdict as of its last result there on a main branch.
SELECT
    case_id, suite, name, environment, verdict_name(level) AS verdict, launch_time AS last_run_at,
    since, failures, runs, flake_chance, last_good_commit, first_bad_commit
FROM latest_tracks
WHERE on_main AND executed
