-- One row per run of a flake whose failures the order of running might explain. Environments may differ
-- in both order and failures, so each is weighed alone.
WITH flakes AS (
    SELECT case_id AS flake_id, module_of(suite) AS module
    FROM case_verdicts
    WHERE NOT gone AND case_id IN (
        SELECT case_id FROM order_launches JOIN job_failures ON own_launch = launch_id AND own_environment = environment
    )
),

runs AS (
    SELECT
        *,
        is_failure(status) AS failed,
        CAST(row_number() OVER newest_first AS BIGINT) AS age,
        place > lag(place) OVER newest_first AS moved_up
    FROM order_launches
    JOIN (SELECT * FROM flakes JOIN first_attempts ON flake_id = case_id) AS own
        ON own_launch = launch_id AND own_environment = environment
    WINDOW newest_first AS (PARTITION BY case_id, environment, module ORDER BY number)
),

tracks AS (
    SELECT
        *,
        count(*) OVER track AS runs,
        sum(CAST(failed AS BIGINT)) OVER track AS failures,
        sum(CASE WHEN failed THEN age_bit(0) ELSE 0 END) OVER track AS failed_even,
        sum(CASE WHEN failed THEN age_bit(1) ELSE 0 END) OVER track AS failed_odd,
        min(CASE WHEN failed THEN age END) OVER track - 1 AS passes_since,
        max(cases) OVER track AS most_cases,
        avg(CASE WHEN NOT failed THEN ended - began END) OVER track AS usual,
        5 * sum(CAST(moved_up AS BIGINT)) OVER track >= count(*) OVER track OR count(place) OVER track = 0
            OR min(worker) OVER track <> max(worker) OVER track AS is_shuffled
    FROM runs
    WINDOW track AS (PARTITION BY case_id, environment, module)
)

SELECT
    case_id AS flake_id, module, own_launch, own_environment, job_id AS own_job, worker AS own_worker,
    place AS own_place, began AS own_began,
    -- A run that hangs overlaps others because it fails, so it counts for no longer than a pass.
    LEAST(ended, began + CAST(usual AS BIGINT)) AS own_ended,
    age_bit(0) AS even, age_bit(1) AS odd, failed_even, failed_odd, failed, runs, failures, most_cases AS cases
FROM tracks
-- A flake has been fixed if chance would put all its failures so early only once in 100 times.
WHERE is_shuffled AND failures < runs AND power(1 - passes_since / CAST(runs AS DOUBLE), failures) >= 0.01
