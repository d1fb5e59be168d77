-- One row per case run in which an attempt failed, with its blame and what it cost. Every figure of a period is
-- a sum over it. It reads no attempts, and keeps the rows of those that have expired.
WITH costs AS (
    -- A re-run's time goes to the cases that had failed in the job's run before it, in equal parts.
    SELECT
        case_id, launch_id, environment, bool_or(failed) AS failed_job, NOT last_value(failed ORDER BY run_attempt) AS rescued,
        count(CASE WHEN failed THEN next_job_ms END) AS reruns,
        sum(retries) AS retries,
        sum(retry_ms) AS retry_ms,
        COALESCE(sum(CASE WHEN failed THEN next_job_ms / failed_cases END), 0) AS rerun_ms
    FROM job_failures
    GROUP BY case_id, launch_id, environment
),

-- Under its own name, DataFusion would not take a filter on the case from this union to the scans.
failures AS (
    SELECT costs.case_id AS failed_id, costs.* EXCLUDE (case_id), COALESCE(blame, 'flake') AS blame, false AS has_expired
    FROM other_blames b
    RIGHT JOIN costs ON b.case_id = costs.case_id AND b.launch_id = costs.launch_id AND b.environment = costs.environment
    UNION ALL
    SELECT
        COALESCE(a.case_id, e.case_id), launch_id, environment, failed_job, rescued, reruns, retries, retry_ms, rerun_ms, blame, true
    FROM case_aliases a
    RIGHT JOIN expired_failures e ON old_case_id = e.case_id
)

SELECT
    failed_id AS case_id, l.launch_id, l.environment, launch_time, date, branch, on_main, counted,
    -- A rebuild of an outdated commit, or else a branch that has become a main one since its runs expired.
    CASE WHEN blame <> 'this_change' OR NOT on_main THEN blame WHEN expired THEN 'unknown' ELSE 'regression' END AS blame,
    failed_job, rescued, reruns, retries, retry_ms, rerun_ms
FROM known_launches l
JOIN failures ON l.launch_id = failures.launch_id AND l.environment = failures.environment AND expired = has_expired
