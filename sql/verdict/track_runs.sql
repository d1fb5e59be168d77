-- One row per counted case run, with its `place` in its track. Windows count by that place, so a
-- refresh can leave out the clean passes that are next to no failure. `run` orders a case's runs.
--
-- A track is a case's runs in one environment, either on main branches or on side branches. Runs
-- with no result have tracks of their own, so that they take no place from those that have one.
SELECT
    case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, source, url,
    outcome, flaky_run, incident, outdated, on_main,
    CAST(row_number() OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment) AS BIGINT) AS run,
    CAST(row_number() OVER (
        PARTITION BY case_id, environment, track_kind(on_main, outcome IS NOT NULL) ORDER BY launch_time, launch_id
    ) AS BIGINT) AS place
FROM (SELECT *, is_main(branch, $main_branches) AS on_main FROM evidence_runs)
