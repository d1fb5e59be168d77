-- One row per flake and case that seems to decide its outcome: a `polluter` after which it fails, a `setter`
-- without which it does, or one whose `overlap` in time it cannot bear. A flake that ignores order has no row.
--
-- The steps are in `sql/order/`. History can only rank suspects; `flakehouse isolate` proves one.
WITH odds AS (
    SELECT *, round(score + support - bar, 6) AS odds FROM supported_leads
),

-- Where several cases pollute, none stands out, but their odds add up.
ranked AS (
    SELECT
        *,
        CAST(rank() OVER (PARTITION BY flake_id, module, pair_environment ORDER BY odds DESC) AS BIGINT) AS rank,
        max(odds) OVER track AS best,
        ln(sum(exp(odds)) OVER track) AS total
    FROM odds
    WINDOW track AS (PARTITION BY flake_id, module, pair_environment)
),

-- Chance clears this bar for about one flake in 400.
accused AS (
    SELECT *
    FROM ranked
    WHERE total >= 6.7 AND rank <= 3 AND odds >= best - 3
    QUALIFY dense_rank() OVER (PARTITION BY flake_id, module ORDER BY best DESC, pair_environment) = 1
)

SELECT
    flake_id AS case_id, flake_suite AS suite, flake_name AS name, rank, role,
    CASE WHEN NOT is_block THEN other_id END AS other_case_id,
    other_suite,
    CASE WHEN NOT is_block THEN other_name END AS other_name,
    pair_environment AS environment,
    CASE WHEN reach BETWEEN 1 AND far() - 1 THEN CAST(reach AS BIGINT) END AS reach,
    exposed AS runs_with, exposed_failures AS failures_with,
    runs - exposed AS runs_without, failures - exposed_failures AS failures_without,
    concat(
        'Failed ', exposed_failures, ' of ', exposed, ' times ',
        CASE reach WHEN 0 THEN 'beside' WHEN 1 THEN 'right after' WHEN far() THEN 'after' ELSE concat('within ', reach, ' tests after') END,
        CASE WHEN is_block THEN concat(' the suite "', other_suite, '"') ELSE concat(' "', other_name, '"') END,
        ', and ', failures - exposed_failures, ' of ', runs - exposed, ' otherwise.',
        CASE WHEN support > 2 THEN ' Other flakes of its module follow the same pattern.' END,
        CASE WHEN tied > 1 AND exposed > 3 THEN concat(' History cannot tell apart ', tied, ' cases that ran together.') END
    ) AS evidence,
    module
FROM accused
