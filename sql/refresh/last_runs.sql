-- One row per run among a case's `$last`: what `case_runs` is to a model with `@last`.
SELECT * EXCLUDE (age)
FROM (
    SELECT
        *,
        count(*) OVER (
            PARTITION BY case_id ORDER BY launch_time, launch_id, environment
            ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
        ) AS age
    FROM case_runs
)
WHERE age <= $last
