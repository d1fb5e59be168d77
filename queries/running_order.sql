-- The cases that ran in one job and on one worker with a case, in their order as far as the report told it.
-- A `skipped` one may have run all the same, as an expected failure does.
--
-- @param case_id text IN known_cases.case_id -- the case's id
-- @param launch_id text -- the launch
-- @param environment text = '' -- its environment
WITH runs AS (
    SELECT case_id, job_id, worker, min(suite) AS suite, min(name) AS name, max(file) AS file, min(position) AS place,
        NOT bool_or(has_outcome(status)) AS skipped
    FROM aliased_attempts
    WHERE launch_id = $launch_id AND environment = $environment AND run_attempt = 1 AND attempt = 1 AND status <> 'pending'
    GROUP BY case_id, job_id, worker
),

keyed AS (SELECT *, concat(job_id, chr(31), worker) AS process FROM runs)

SELECT case_id, suite, name, file, place AS position, skipped
FROM keyed
QUALIFY process = min(CASE WHEN case_id = $case_id THEN process END) OVER ()
ORDER BY place, suite, name
