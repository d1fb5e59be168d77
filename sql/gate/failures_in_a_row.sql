-- One row per gated case and job that was already failing on its branch.
--
-- A run whose first attempt passed stands for that attempt, as attempt 0, since its true numbers are lost.
WITH past AS (
    SELECT case_id, launch_id, launch_time, environment, branch, run_attempt, attempt, status = 'passed' AS passed
    FROM notable_attempts
    UNION ALL
    SELECT case_id, launch_id, launch_time, environment, branch, CAST(1 AS INT) AS run_attempt, CAST(0 AS INT) AS attempt, true
    FROM case_outcomes
    WHERE outcome IS NOT NULL AND NOT first_attempt_failed
),

on_branch AS (
    SELECT
        past.case_id, job, past.launch_id, run_attempt, attempt, min(launch_time) AS launch_time, bool_and(passed) AS passed,
        bool_or(past.launch_id = gated.launch_id) AS in_launch, bool_or(run_attempt >= job_run) AS from_job_run
    FROM gated CROSS JOIN gated_cases
    JOIN past ON gated_cases.case_id = past.case_id AND job = environment
    WHERE (branch = job_branch OR is_main(branch, $main_branches) AND is_main(job_branch, $main_branches))
        AND (precedes_gated(launch_time, past.launch_id) OR past.launch_id = gated.launch_id)
    GROUP BY past.case_id, job, past.launch_id, run_attempt, attempt
)

-- The attempts that have failed on this branch since the case last passed there, earlier runs of this
-- launch's job included. Where the gated run has a pass, that may be the launch's attempt 0.
SELECT case_id, job, count(*) AS failures
FROM (
    SELECT
        case_id, job,
        bool_or(passed) OVER (
            PARTITION BY case_id, job ORDER BY launch_time DESC, launch_id DESC, run_attempt DESC, attempt DESC
        ) AS answered
    FROM (SELECT *, bool_or(in_launch AND from_job_run AND passed) OVER (PARTITION BY case_id, job) AS own_pass FROM on_branch)
    WHERE NOT (in_launch AND (from_job_run OR attempt = 0 AND own_pass))
)
WHERE NOT answered
GROUP BY case_id, job
