-- One row per launch of `case_runs` that counts, with a number for its `track`. One that no refresh has taken has no pace.
WITH arrived AS (
    SELECT launch_id, environment, launch_time, commit_sha, branch, timed_passes, pace FROM launch_totals
    UNION ALL
    SELECT launch_id, environment, launch_time, commit_sha, branch, 0, 0
    FROM (
        SELECT launch_id, environment, min(launch_time) AS launch_time, max(commit_sha) AS commit_sha, max(branch) AS branch
        FROM pending_attempts
        GROUP BY launch_id, environment
    ) p
    LEFT ANTI JOIN (SELECT launch_id AS taken_id, environment AS taken_environment FROM launch_totals) AS taken
        ON launch_id = taken_id AND environment = taken_environment
)

SELECT *, CAST(dense_rank() OVER (ORDER BY environment, on_main) AS BIGINT) AS track
FROM (SELECT *, is_main(branch, $main_branches) AS on_main FROM arrived WHERE is_counted(branch))
