-- One row per case that the gated report lacks, though it ran in the same job as an excused case each
-- of the last few times. `gate` supplies the `reported_cases`, and the `job_results` of the
-- `usual_launches` and of its own.
WITH jobs AS (
    SELECT job_id, count(*) AS size, NOT bool_and(passed) AS red FROM job_results GROUP BY job_id
),

-- Excused cases of one job would all tell the same.
usual_jobs AS (
    SELECT *
    FROM (
        SELECT
            u.case_id AS excused_id, turn, on_main, r.job_id, size, red OR repeated AS may_be_cut,
            first_value(r.job_id) OVER (PARTITION BY u.case_id ORDER BY turn DESC, r.job_id) AS last_job,
            first_value(r.job_id) OVER (PARTITION BY u.case_id ORDER BY size DESC, turn DESC, r.job_id) AS largest_job
        FROM usual_launches u
        JOIN job_results r ON u.case_id = r.case_id AND u.launch_id = r.launch_id
        JOIN jobs ON r.job_id = jobs.job_id
        WHERE turn IS NOT NULL AND run_attempt = 1
    )
    QUALIFY excused_id = min(excused_id) OVER (PARTITION BY last_job)
),

members AS (
    SELECT
        usual_jobs.*, case_id, suite, name,
        bool_or(usual_jobs.job_id = largest_job) OVER (PARTITION BY excused_id, case_id) AS in_largest,
        NOT passed OR NOT on_main AND count(*) OVER (PARTITION BY excused_id, case_id) = 1 AS may_be_new,
        max(size) OVER (PARTITION BY excused_id) AS largest
    FROM usual_jobs
    JOIN job_results ON usual_jobs.job_id = job_results.job_id
),

-- A job that failed or repeated a commit, and ran only new cases and a part of another's, may itself have been cut short.
whole AS (
    SELECT *, CAST(dense_rank() OVER (PARTITION BY excused_id ORDER BY turn, job_id) AS BIGINT) AS step
    FROM (SELECT * FROM members QUALIFY NOT (may_be_cut AND size < largest AND bool_and(in_largest OR may_be_new) OVER (PARTITION BY excused_id, job_id)))
),

followed AS (
    SELECT
        *,
        max(step) OVER (PARTITION BY excused_id) AS steps,
        count(*) OVER (PARTITION BY excused_id, case_id) AS times,
        lead(step) OVER (PARTITION BY excused_id, case_id ORDER BY step) AS next_step
    FROM whole
),

-- The cases that the next job did not run. One that a single side branch had was its own.
losses AS (
    SELECT *, sum(CAST((next_step = step + 1) IS NOT TRUE AND step < steps AND (on_main OR times > 1) AS BIGINT))
        OVER (PARTITION BY excused_id, step) AS lost
    FROM followed
),

-- Where half of the jobs lost cases, they are dealt anew or chosen, and may lose twice as many again.
expected AS (
    SELECT case_id, suite, name, excused_id, allowed
    FROM (
        SELECT
            *,
            CASE WHEN 2 * sum(CAST(lost > 0 AS BIGINT)) OVER of_case >= steps - 1 THEN 2 * max(lost) OVER of_case ELSE 0 END AS allowed
        FROM losses
        WHERE times = steps
        WINDOW of_case AS (PARTITION BY excused_id, case_id)
    )
    WHERE step = 1
),

-- Another job of this launch, or the run that this one repeats, may have passed the rest.
covered AS (
    SELECT case_id FROM reported_cases
    UNION
    SELECT case_id
    FROM job_results
    WHERE passed AND launch_id IN (SELECT launch_id FROM gated UNION SELECT launch_id FROM usual_launches WHERE turn IS NULL)
)

SELECT DISTINCT case_id, suite, name
FROM (
    SELECT expected.*
    FROM expected
    LEFT ANTI JOIN covered ON expected.case_id = covered.case_id
    QUALIFY count(*) OVER (PARTITION BY excused_id) > allowed
)
ORDER BY suite, name
