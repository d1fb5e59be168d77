-- One row per flake and each of its ten best leads. A lead is a case, or a suite whose cases ran in a block.
WITH named AS (
    SELECT case_id, suite, name, count(*) OVER (PARTITION BY suite) AS suite_cases FROM case_paths
),

-- No bar makes up for a score so far below the best.
strong AS (
    SELECT * FROM order_pairs QUALIFY score >= max(score) OVER (PARTITION BY flake_id, pair_environment) - ln(cases) - 5
),

-- Among many cases chance alone favours some, so each must clear a `bar`. Most culprits are in the flake's own suite.
barred AS (
    SELECT
        p.*, own.suite AS flake_suite, own.name AS flake_name,
        ln(CASE WHEN own.suite = other_suite THEN LEAST(own.suite_cases, cases) ELSE cases END) AS bar,
        count(*) OVER (PARTITION BY flake_id, pair_environment, role, even, odd) AS tied
    FROM named own
    JOIN (
        SELECT strong.*, suite AS other_suite, name AS other_name FROM named JOIN strong ON case_id = other_id
    ) AS p ON own.case_id = flake_id
),

-- So many cases are not placed alike in so many runs by chance.
blocks AS (
    SELECT *
    FROM (SELECT *, tied > 3 AND exposed > 3 AS is_block FROM barred)
    QUALIFY row_number() OVER (PARTITION BY flake_id, pair_environment, role, even, odd, other_suite ORDER BY other_id) = 1
        OR NOT is_block
)

SELECT
    flake_id, module_of(flake_suite) AS flake_module, flake_suite, flake_name, pair_environment, role,
    other_id, other_suite, other_name, is_block, tied, reach, runs, failures, exposed, exposed_failures, score, bar
FROM blocks
QUALIFY row_number() OVER (PARTITION BY flake_id, pair_environment ORDER BY score - bar DESC, reach, other_id) <= 10
