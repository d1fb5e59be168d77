-- One row per lead, with how well it explains the flakes of the whole suite. One polluter often has many victims
-- that each fail too seldom to name it. A launch's failures weigh as one, as do its passes: they may share a cause.
WITH weighted AS (
    SELECT *, 1 / CAST(count(*) OVER (PARTITION BY own_suite, own_environment, own_launch, failed) AS DOUBLE) AS weight
    FROM order_runs
),

suite_runs AS (
    SELECT
        flake_id AS peer_id, own_suite, own_launch, own_environment, own_job, own_worker, own_place, own_began, own_ended,
        failed, weight, sum(weight) OVER suite AS suite_runs, sum(CASE WHEN failed THEN weight ELSE 0 END) OVER suite AS suite_failures
    FROM weighted
    WINDOW suite AS (PARTITION BY own_suite, own_environment)
),

placed AS (
    SELECT *, CASE WHEN peer_id <> other_id AND gap() BETWEEN LEAST(reach, 1) AND reach THEN weight ELSE 0 END AS exposure
    FROM suite_runs
    JOIN (
        SELECT * FROM order_leads JOIN first_attempts ON other_id = case_id AND pair_environment = environment
    ) AS leads ON own_suite = flake_suite AND own_environment = pair_environment AND own_launch = launch_id
),

counts AS (
    SELECT
        flake_id, own_suite AS flake_suite, flake_name, pair_environment, role, other_id, other_suite, other_name, is_block, tied,
        reach, runs, failures, exposed, exposed_failures, explains_most, score, bar,
        max(suite_runs) AS n, max(suite_failures) AS k, sum(exposure) AS m, sum(CASE WHEN failed THEN exposure ELSE 0 END) AS j
    FROM placed
    GROUP BY
        flake_id, own_suite, flake_name, pair_environment, role, other_id, other_suite, other_name, is_block, tied,
        reach, runs, failures, exposed, exposed_failures, explains_most, score, bar
)

SELECT *, CASE WHEN explains_most AND (j * n > m * k) = (role <> 'setter') THEN surprise(n, k, m, j) ELSE 0 END AS suite_score
FROM counts
