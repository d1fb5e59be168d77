-- lag over `score_history`: the environments in which cases become flagged
WITH checks AS (
    SELECT
        environment, flagged, flake_rate,
        lag(flagged) OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment) AS was_flagged
    FROM score_history
    WHERE branch = 'main'
)
SELECT environment, count(*) FILTER (WHERE flagged AND NOT was_flagged) AS newly_flagged, avg(flake_rate) AS flake_rate
FROM checks
GROUP BY environment ORDER BY environment
