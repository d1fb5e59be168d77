-- One row per lead, with the `support` that it has from the other flakes of the module. One polluter often has many
-- victims, each of which fails too seldom, or has too many polluters, to name it.
WITH crowds AS (
    SELECT *, sum(CAST(failed AS DOUBLE)) OVER (PARTITION BY module, own_environment, own_launch) AS crowd FROM order_runs
),

-- Flakes that fail in the same launches may share another cause, so together they weigh as one.
peers AS (
    SELECT
        flake_id AS peer_id, module, own_launch, own_environment, own_job, own_worker, own_place, own_began, own_ended,
        failed, runs AS peer_runs, failures AS peer_failures,
        dense_rank() OVER (PARTITION BY module, own_environment ORDER BY failures DESC, flake_id) AS peer_rank,
        1 / GREATEST(1, sum(CASE WHEN failed THEN crowd / failures ELSE -crowd / (runs - failures) END) OVER peer) AS weight
    FROM crowds
    WINDOW peer AS (PARTITION BY module, own_environment, flake_id)
),

gaps AS (
    SELECT *, gap() AS gap
    FROM peers
    JOIN (
        SELECT * FROM order_leads JOIN first_attempts ON other_id = case_id AND pair_environment = environment
    ) AS leads ON module = flake_module AND own_environment = pair_environment AND own_launch = launch_id
    -- More would add little, and take memory by the square of their number.
    WHERE peer_rank <= 20 OR peer_id = flake_id
),

bands AS (
    SELECT
        flake_id, module, flake_suite, flake_name, pair_environment, role, other_id, other_suite, other_name, is_block, tied,
        reach, runs, failures, exposed, exposed_failures, score, bar, peer_id, weight, peer_runs, peer_failures, band,
        count(band) AS in_band, count(CASE WHEN failed THEN band END) AS failed_in_band
    FROM (SELECT *, CASE WHEN peer_id <> other_id AND (gap = 0) = (role = 'overlap') THEN reach_of(gap) END AS band FROM gaps)
    GROUP BY ALL
),

counts AS (
    SELECT *, sum(in_band) OVER nearer AS near, sum(failed_in_band) OVER nearer AS near_failures, sum(in_band) OVER pair AS ever_near
    FROM bands
    WINDOW
        nearer AS (PARTITION BY flake_id, module, pair_environment, peer_id, other_id ORDER BY band ROWS UNBOUNDED PRECEDING),
        pair AS (PARTITION BY flake_id, module, pair_environment, peer_id, other_id)
),

scores AS (
    SELECT
        *,
        CASE WHEN (near_failures * peer_runs > near * peer_failures) = (role <> 'setter')
            THEN pair_score(peer_runs, peer_failures, near, near_failures, near = ever_near, role <> 'setter') END AS peer_score
    FROM counts
),

-- A flake speaks for a lead only as far as no other explains it better: a victim that runs late seems to
-- fail after any case at all.
votes AS (
    SELECT *, perhaps(COALESCE(3 + peer_score - GREATEST(6, max(peer_score) OVER peer), -100)) AS vote
    FROM scores
    WINDOW peer AS (PARTITION BY flake_id, module, pair_environment, peer_id)
    QUALIFY row_number() OVER (PARTITION BY flake_id, module, pair_environment, peer_id, other_id ORDER BY peer_score DESC NULLS LAST) = 1
)

-- A flake that ignores order may stand among victims. So the others count only for a lead that the flake's
-- own runs make likely, or that came just before each of its failures.
SELECT * FROM (
    SELECT *, perhaps(sum(CASE WHEN is_heard THEN weight * vote END) OVER ballot - vote) AS support
    FROM (
        SELECT
            *,
            peer_id = flake_id OR score >= 6.5
                OR reach <= 4 AND explains_all(runs, failures, exposed, exposed_failures, role <> 'setter') AS is_heard
        FROM votes
    )
    WINDOW ballot AS (PARTITION BY flake_id, module, pair_environment, other_id)
)
WHERE peer_id = flake_id
