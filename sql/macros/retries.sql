-- For each run of the period that flaked: its first attempt, and each retry that came after failures alone.
CREATE MACRO chosen_tries() AS TABLE
    WITH flakes AS (
        SELECT case_id, launch_id, environment
        FROM blamed_failures f
        WHERE blame = 'flake' AND chosen_counted(counted) AND in_period(launch_time)
            AND chosen_failure_label(f.case_id, f.launch_id, f.environment) AND chosen_owner(f.case_id)
    ),

    attempts AS (
        SELECT
            case_id, launch_id, environment, run_attempt, attempt, min(launch_time) AS launch_time,
            bool_or(is_failure(status)) AS failed, COALESCE(max(duration_ms), 0) AS duration_ms
        FROM notable_attempts a
        LEFT SEMI JOIN flakes f ON a.case_id = f.case_id AND a.launch_id = f.launch_id AND a.environment = f.environment
        GROUP BY case_id, launch_id, environment, run_attempt, attempt
    )

    SELECT *, attempt - 1 AS retry
    FROM attempts
    QUALIFY sum(CAST(failed AS BIGINT)) OVER (
        PARTITION BY case_id, launch_id, environment, run_attempt ORDER BY attempt ROWS UNBOUNDED PRECEDING
    ) - CAST(failed AS BIGINT) = attempt - 1;
