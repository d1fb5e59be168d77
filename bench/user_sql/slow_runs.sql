-- moving average: runs that took three times their case's recent mean
WITH runs AS (
    SELECT
        suite, duration_ms,
        avg(duration_ms) OVER (
            PARTITION BY case_id ORDER BY launch_time, launch_id, environment
            ROWS BETWEEN 20 PRECEDING AND 1 PRECEDING
        ) AS usual_ms
    FROM case_runs
)
SELECT suite, count(*) AS slow_runs FROM runs WHERE duration_ms > 3 * usual_ms + 0.001
GROUP BY suite ORDER BY slow_runs DESC, suite LIMIT 100
