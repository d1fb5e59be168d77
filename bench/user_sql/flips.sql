-- lag: the cases whose outcome flips most
WITH runs AS (
    SELECT
        case_id, outcome,
        lag(outcome) OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment) AS previous
    FROM case_runs
)
SELECT case_id, count(*) AS flips FROM runs WHERE outcome <> previous
GROUP BY case_id ORDER BY flips DESC, case_id LIMIT 100
