-- One row per case run, with what scores and verdicts need of it. The store keeps a case's equal
-- outcomes as one row with their launches. A query on `case_runs` that needs no more is read from it.
-- @materialize indexed
SELECT
    case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch,
    outcome, retries, flaky_run, first_attempt_failed, retry_ms, file_path,
    is_counted(branch) AS counted, is_main(branch, $main_branches) AS on_main
FROM case_runs
