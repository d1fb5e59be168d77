-- The runs and launches that the filters of `filters.sql` keep.

-- The case runs that the filters keep. Only `label` reads attempts.
CREATE MACRO chosen_runs() AS TABLE
    SELECT case_id, name, launch_id, environment, launch_time, commit_sha, branch, outcome, flaky_run, retries, retry_ms, first_attempt_failed
    FROM case_outcomes r
    WHERE $label IS NULL AND chosen_place(branch, environment) AND chosen_time(launch_time) AND chosen_owner(r.case_id)
    UNION ALL
    SELECT case_id, name, launch_id, environment, launch_time, commit_sha, branch, outcome, flaky_run, retries, retry_ms, first_attempt_failed
    FROM case_runs r
    WHERE $label IS NOT NULL AND chosen_run(r.case_id);

-- The launches that have such runs, in each environment, with the sums of those runs alone.
CREATE MACRO chosen_launches() AS TABLE
    SELECT
        launch_id, environment, date, launch_time, commit_sha, branch,
        cases, passed, failed, flaky_runs, retries, retry_ms, first_attempt_failures
    FROM launch_totals
    WHERE $owner IS NULL AND $label IS NULL AND chosen_place(branch, environment) AND chosen_time(launch_time)
    UNION ALL
    SELECT
        launch_id, environment, date, launch_time, commit_sha, branch,
        cases, passed, failed, flaky_runs, retries, retry_ms, first_attempt_failures
    FROM (SELECT launch_id, environment, date, launch_time, commit_sha, branch FROM launch_totals) AS launch
    JOIN (
        SELECT
            launch_id AS own_id, environment AS own_environment, count(*) AS cases,
            count(CASE WHEN outcome = 'pass' THEN 1 END) AS passed, count(CASE WHEN outcome = 'fail' THEN 1 END) AS failed,
            count(CASE WHEN flaky_run THEN 1 END) AS flaky_runs, sum(retries) AS retries, sum(retry_ms) AS retry_ms,
            count(CASE WHEN first_attempt_failed THEN 1 END) AS first_attempt_failures
        FROM chosen_runs()
        GROUP BY launch_id, environment
    ) AS own ON launch_id = own_id AND environment = own_environment
    WHERE $owner IS NOT NULL OR $label IS NOT NULL;

-- Those launches as `launch_failures` has them, with the failures among those runs alone.
CREATE MACRO chosen_failure_sets() AS TABLE
    SELECT
        launch_id, launch_time, environment, commit_sha, failed AS failures, COALESCE(case_ids, '') AS case_ids, COALESCE(names, '') AS names
    FROM chosen_launches()
    LEFT JOIN (
        SELECT
            launch_id AS set_id, environment AS set_environment,
            string_agg(case_id, ',' ORDER BY name, case_id) AS case_ids, string_agg(name, ', ' ORDER BY name, case_id) AS names
        FROM chosen_runs()
        WHERE outcome = 'fail'
        GROUP BY launch_id, environment
    ) AS sets ON launch_id = set_id AND environment = set_environment
    WHERE chosen_batch();

-- For a query with the parameters `commit` and `launch`.
CREATE MACRO chosen_batch() AS
    ($commit IS NULL OR starts_with(commit_sha, $commit)) AND ($launch IS NULL OR starts_with(launch_id, $launch));
