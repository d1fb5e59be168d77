-- One row per case run that failed, or was retried in an incident, with its `blame`. Any other pass on retry is
-- a flake. The runs before and after it decide, and nothing else does: docs/trend.md has the rule in words.
WITH runs AS (
    SELECT placed_runs.*, outcome = 'fail' AS failed, incidents.launch_id IS NOT NULL AS incident
    FROM incidents
    RIGHT JOIN placed_runs ON incidents.launch_id = placed_runs.launch_id AND incidents.environment = placed_runs.environment
),

-- Those passes are most of the rows, and from here on only a count.
failures AS (
    SELECT *, sum(CAST(flaky_run AND NOT incident AS BIGINT)) OVER near AS retried_near
    FROM runs
    WINDOW near AS (PARTITION BY case_id, environment ORDER BY main_place RANGE BETWEEN blame_runs() PRECEDING AND blame_runs() FOLLOWING)
),

-- Failures in a row have as many passes before them, which so name their streak.
counted AS (
    SELECT
        *,
        place - sum(CAST(failed AS BIGINT)) OVER (PARTITION BY case_id, environment, side ORDER BY place ROWS UNBOUNDED PRECEDING)
            AS streak,
        last_place - sum(CAST(failed AS BIGINT)) OVER (
            PARTITION BY case_id, environment, side ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        ) AS passes,
        sum(CASE WHEN failed THEN 1 + retries END) OVER (PARTITION BY case_id, launch_id) AS failed_tries
    FROM failures
    WHERE failed OR incident
),

streaks AS (
    SELECT
        *,
        sum(CAST(failed AND NOT incident AS BIGINT)) OVER in_a_row AS length,
        place = min(CASE WHEN failed AND NOT incident THEN place END) OVER in_a_row AS leads
    FROM counted
    WINDOW in_a_row AS (PARTITION BY case_id, environment, side, streak)
),

-- As in the verdict, a flake is a proof, or a short streak on main that has ended.
signed AS (
    SELECT
        *,
        NOT incident AND commit_passed AND length < context_runs() AS proof,
        failed AND side IS NULL AND streak < passes AND length < context_runs() AS went_away
    FROM streaks
),

nearby AS (
    SELECT
        *,
        retried_near + sum(CAST(proof OR went_away AND leads IS TRUE AS BIGINT)) OVER near - CAST(went_away AS BIGINT) AS other_flakes,
        sum(CASE WHEN went_away AND leads THEN length - 1 ELSE 0 END) OVER near - CASE WHEN went_away THEN length - 1 ELSE 0 END
            AS other_repeats
    FROM signed
    WINDOW near AS (PARTITION BY case_id, environment ORDER BY main_place RANGE BETWEEN blame_runs() PRECEDING AND blame_runs() FOLLOWING)
),

judged AS (
    SELECT
        *,
        CASE
            WHEN incident THEN 'incident'
            -- A chance failure seldom repeats at once, on a retry or in another environment.
            WHEN proof OR went_away AND length = 1 AND (failed_tries = 1 OR other_flakes > 0) THEN 'flake'
            WHEN other_flakes >= 2 AND length < CASE WHEN side IS NULL THEN context_runs() ELSE 4 END
                AND power(repeat_chance(other_flakes + other_repeats, other_flakes), length - 1) >= 0.002 THEN 'flake'
            WHEN side IS NOT NULL THEN 'this_change'
            WHEN length = 1 AND NOT went_away THEN 'unknown'
            ELSE 'regression'
        END AS own_blame
    FROM nearby
)

-- A side branch inherits what main had broken.
SELECT
    case_id, launch_id, environment,
    CASE
        WHEN NOT (incident OR proof) AND main_place = max(CASE WHEN own_blame = 'regression' THEN main_place END) OVER (
            PARTITION BY case_id, environment ORDER BY main_place
        ) THEN 'regression'
        ELSE own_blame
    END AS blame
FROM judged
