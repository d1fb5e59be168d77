-- One row per flake and other case that its failures follow more than a little, with the `reach` at which they
-- follow it best. An effect may fade, since later tests clean up. Runs without the other case count as not after it.
WITH gaps AS (
    SELECT *, lag(age) OVER (PARTITION BY case_id, flake_id, environment, overlapped ORDER BY age, gap) AS previous
    FROM (
        SELECT *, gap = 0 AS overlapped
        FROM (
            SELECT case_id, flake_id, environment, age, failed, runs, failures, cases, gap() AS gap
            FROM order_runs
            JOIN placed_attempts ON own_launch = launch_id AND own_environment = environment
            WHERE place < own_place OR began IS NOT NULL
        )
    )
),

bands AS (
    SELECT
        case_id, flake_id, environment, overlapped, reach, max(runs) AS runs, max(failures) AS failures, max(cases) AS cases,
        count(*) AS exposed, sum(CAST(failed AS BIGINT)) AS exposed_failures, sum(age * age * age) AS mark,
        sum(CAST(previous IS DISTINCT FROM age - 1 AS BIGINT)) AS streaks
    FROM (
        SELECT *, reach_of(gap) AS reach
        FROM gaps
        WHERE gap IS NOT NULL AND previous IS DISTINCT FROM age
    )
    GROUP BY case_id, flake_id, environment, overlapped, reach
),

-- Pairs with one `mark` were so placed in the same runs.
counts AS (
    SELECT
        case_id, flake_id, environment, overlapped, reach, runs, failures, cases,
        sum(exposed) OVER nearer AS exposed, sum(exposed_failures) OVER nearer AS exposed_failures, sum(mark) OVER nearer AS mark,
        sum(exposed) OVER pair AS ever_exposed, sum(streaks) OVER pair AS streaks
    FROM bands
    WINDOW
        nearer AS (PARTITION BY case_id, flake_id, environment, overlapped ORDER BY reach ROWS UNBOUNDED PRECEDING),
        pair AS (PARTITION BY case_id, flake_id, environment, overlapped ORDER BY reach ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
),

-- The two must change places about as often as a shuffle would have it. An order that is fixed, sorted or
-- changed once proves nothing, since the code changed too.
scored AS (
    -- As a filter, this test of ids would run on every attempt.
    SELECT *, CASE WHEN case_id <> flake_id THEN pair_score(runs, failures, exposed, exposed_failures, lasts, harms) END AS score
    FROM (SELECT *, exposed_failures * runs > exposed * failures AS harms, exposed = ever_exposed AS lasts FROM counts)
    WHERE (harms OR NOT overlapped) AND streaks >= 3 AND 2 * streaks * runs >= ever_exposed * (runs - ever_exposed + 1)
)

SELECT
    flake_id, case_id AS other_id, environment AS pair_environment,
    CASE WHEN overlapped THEN 'overlap' WHEN harms THEN 'polluter' ELSE 'setter' END AS role,
    CASE WHEN lasts AND NOT overlapped THEN far() ELSE reach END AS reach,
    runs, failures, exposed, exposed_failures, cases, mark, score
FROM scored
WHERE score IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY case_id, flake_id, environment ORDER BY score DESC, reach) = 1
