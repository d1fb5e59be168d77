-- One row per flake and other case that its failures follow more than a little, with the `reach` at which they
-- follow it best. An effect may fade, since later tests clean up. Runs without the other case count as not after it.
--
-- What later steps repeat comes from an aggregate or a window, so that the planner has no expression to copy.
WITH bands AS (
    SELECT
        case_id, flake_id, environment, max(band) = 0 AS overlapped, max(band) AS reach, bit_or(even) AS even, bit_or(odd) AS odd,
        max(failed_even) AS failed_even, max(failed_odd) AS failed_odd, max(runs) AS runs, max(cases) AS cases
    FROM (
        SELECT *, reach_of(gap) AS band
        FROM (
            SELECT *, gap() AS gap
            FROM order_runs
            JOIN placed_attempts ON own_launch = launch_id AND own_environment = environment
            WHERE place < own_place OR began IS NOT NULL
        )
    )
    GROUP BY case_id, flake_id, environment, band
    HAVING max(band) IS NOT NULL
),

-- The flake's runs that had the other case within each reach, and at any.
exposures AS (
    SELECT
        case_id, flake_id, environment, overlapped, reach, failed_even, failed_odd, runs, cases,
        bit_or(even) OVER nearer AS even, bit_or(odd) OVER nearer AS odd,
        bit_or(even) OVER pair AS ever_even, bit_or(odd) OVER pair AS ever_odd
    FROM bands
    WINDOW
        nearer AS (PARTITION BY case_id, flake_id, environment, overlapped ORDER BY reach ROWS UNBOUNDED PRECEDING),
        pair AS (PARTITION BY case_id, flake_id, environment, overlapped ORDER BY reach ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
),

counts AS (
    SELECT
        *,
        max(bits_in(failed_even) + bits_in(failed_odd)) OVER nearer AS failures,
        max(bits_in(even) + bits_in(odd)) OVER nearer AS exposed,
        max(bits_in(even & failed_even) + bits_in(odd & failed_odd)) OVER nearer AS exposed_failures,
        bits_in(ever_even) + bits_in(ever_odd) AS ever_exposed,
        -- Each streak has one run whose age does not follow another's.
        bits_in(ever_odd - (ever_odd & ever_even)) + bits_in(ever_even - (ever_even & (ever_odd << 1))) AS streaks
    FROM exposures
    WINDOW nearer AS (PARTITION BY case_id, flake_id, environment, overlapped ORDER BY reach ROWS UNBOUNDED PRECEDING)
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
    runs, failures, exposed, exposed_failures, cases, even, odd, score
FROM scored
WHERE score IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY case_id, flake_id, environment ORDER BY score DESC, reach) = 1
