-- One row is a case run, with the verdict that its track supports up to that run, as a `level`.
WITH latest AS (
    SELECT
        *,
        -- A flake clears after nine of its own mean gaps. The count is fixed at its last flake, so a
        -- cleared case cannot turn flaky again without a new failure.
        last_value(CASE WHEN flaked THEN place + LEAST(clearing_runs(), 9 * (recent_preceding() + 1) / recent_flakes) END)
            IGNORE NULLS OVER whole AS clears_at,
        place - max(CASE WHEN proof THEN place END) OVER whole AS proof_age,
        last_value(CASE WHEN proof THEN COALESCE(revision, '') END) IGNORE NULLS OVER whole AS proof_revision,
        CASE WHEN passed THEN 0 ELSE LEAST(COALESCE(streak_failures, 0), main_failures) END AS streak
    FROM track_rates
    WINDOW whole AS (
        PARTITION BY case_id, environment, kind ORDER BY place RANGE $verdict_preceding PRECEDING
    )
),

findings AS (
    SELECT
        *,
        -- Nothing can have fixed a case while the commit is still that of its proof.
        (proof_age < fresh_runs() OR proof_age < clearing_runs() AND head = proof_revision) IS TRUE
            OR recent_flakes >= 2
            OR flake_count >= 3 AND (streak > 0 OR recent_flakes > 0)
            OR flake_count >= 4 AND place < clears_at AS is_flaky,
        -- A pass clears a case at once, unless it has nearly always failed and passed by luck before.
        recent_failures >= 20 AND (streak > 0 OR recoveries >= 2 AND 3 * main_failures >= 2 * runs) AS mostly_fails
    FROM latest
)

SELECT
    * EXCLUDE (clears_at, proof_revision),
    CASE
        WHEN mostly_fails OR streak >= 2 AND NOT is_flaky THEN broken()
        -- Length alone blames no commit that has passed.
        WHEN streak >= context_runs() AND (head = good_revision) IS NOT TRUE THEN broken()
        -- A flake is broken once its former streaks would reach this length once in 500 times.
        WHEN streak >= 3 AND power(repeat_chance(recovered_failures, recoveries), streak - 1) < 0.002 THEN broken()
        WHEN is_flaky THEN flaky()
        WHEN NOT (on_main AND executed) THEN unproven()
        WHEN NOT passed THEN suspect()
        WHEN place < context_runs() THEN unproven()
        ELSE stable()
    END AS level
FROM findings
