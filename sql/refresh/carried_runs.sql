-- One row per case run that the next refresh needs, so that it reads no history. Launches that
-- finish out of order land among a case's newest runs. Older ones are `settled`: for a run that
-- arrives among those, the case is replayed from its attempts.
-- @materialize per_case
WITH aged AS (
    SELECT
        runs.*,
        is_counted(runs.branch) AS counted,
        (outcome = 'fail' OR retries > 0) IS TRUE AND incidents.launch_id IS NULL AS troubled,
        count(*) OVER later AS age,
        max(CAST(runs.launch_time AS BIGINT)) OVER later - CAST(runs.launch_time AS BIGINT) AS age_us
    FROM incidents
    RIGHT JOIN case_runs AS runs ON runs.launch_id = incidents.launch_id AND runs.environment = incidents.environment
    WINDOW later AS (
        PARTITION BY case_id ORDER BY runs.launch_time, runs.launch_id, runs.environment
        ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
    )
),

marked AS (
    SELECT *, age > 200 OR age > 10 AND age_us > 2 * 3600 * 1000000 AS settled FROM aged
),

counted AS (
    SELECT
        *,
        sum(CAST(counted AS BIGINT)) OVER later AS counted_age,
        sum(CAST(counted AND settled AS BIGINT)) OVER later AS settled_age
    FROM marked
    WINDOW later AS (
        PARTITION BY case_id ORDER BY launch_time, launch_id, environment
        ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
    )
),

reach AS (
    SELECT
        *,
        lead(settled) OVER runs IS NOT TRUE AS is_newest_settled,
        max(CAST(counted AND troubled AND counted_age <= $verdict_window AS BIGINT) * counted_age) OVER runs AS oldest_trouble
    FROM counted
    WINDOW runs AS (
        PARTITION BY case_id ORDER BY launch_time, launch_id, environment
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
)

SELECT * EXCLUDE (counted, troubled, age, age_us, counted_age, settled_age, is_newest_settled, oldest_trouble)
FROM reach
WHERE NOT settled OR is_newest_settled OR age <= $longest_last
    OR counted AND (settled_age <= greatest($window, 25) OR counted_age <= least($verdict_window, oldest_trouble + 25))
