-- One row per case and environment of `cause_windows`, with all that the causes need of them, less the failures
-- that ended before the present ones began. Main launches are sets of bits, which are quick to compare.
SELECT
    case_id, environment, verdict, sum(runs) AS runs, sum(CAST(failed AS BIGINT)) AS failures, min(launch_time) AS first_at,
    sum(runs) FILTER (WHERE on_main) AS main_runs, sum(CAST(failed AND on_main AS BIGINT)) AS main_failures,
    max(bit_set(passed_in)) AS passed_on_main,
    bit_set(array_agg(number) FILTER (WHERE on_main AND failed)) AS failed_on_main,
    array_agg(launch_id) FILTER (WHERE failed AND recency <= 20) AS last_failed
FROM (
    SELECT *, row_number() OVER (PARTITION BY case_id, failed ORDER BY launch_time DESC, launch_id DESC, environment) AS recency
    FROM failing_cases
    JOIN cause_windows ON failing_id = case_id
    WHERE (failed AND launch_time < since) IS NOT TRUE
)
GROUP BY case_id, environment, verdict
