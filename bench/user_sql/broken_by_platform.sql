-- lag by case and environment: how often the main branch turns red on each
WITH runs AS (
    SELECT
        environment, outcome,
        lag(outcome) OVER (PARTITION BY case_id, environment ORDER BY launch_time, launch_id) AS previous
    FROM case_runs
    WHERE branch = 'main'
)
SELECT environment, count(*) AS breaks FROM runs WHERE outcome = 'fail' AND previous = 'pass'
GROUP BY environment ORDER BY environment
