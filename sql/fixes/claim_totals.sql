-- One row per claim, with when it was proven at 99%, when the case first failed after it, and when the flake
-- was back. One stray failure undoes no fix, and three within a verdict's window do.
WITH totals AS (
    SELECT
        case_id, record_id,
        count(CASE WHEN NOT is_after AND f > 0 AND age <= n THEN 1 END) AS runs_before,
        count(CASE WHEN NOT is_after AND attempt_failed THEN 1 END) AS failures_before,
        count(CASE WHEN is_after AND (f > 0 OR attempt_failed) THEN 1 END) AS runs_after,
        count(CASE WHEN is_after AND attempt_failed THEN 1 END) AS failures_after,
        min(CASE WHEN surprise >= ln(100) THEN launch_time END) AS proven_at,
        min(CASE WHEN is_after AND attempt_failed THEN launch_time END) AS failed_at,
        first_value(launch_id ORDER BY is_after AND attempt_failed DESC, launch_time, launch_id) AS failed_launch_id,
        min(CASE WHEN new_failures >= 3 OR early_failures >= 3 THEN launch_time END) AS relapsed_at,
        max(early_failures) >= 3 AS is_soon_back,
        last_value(n + k ORDER BY f, environment) * (exp((ln(100) - max(surprise)) / NULLIF(max(f), 0)) - 1) AS to_go
    FROM claim_runs
    GROUP BY case_id, record_id
)
SELECT
    s.*, runs_before, failures_before, runs_after, failures_after, CAST(ceil(to_go) AS BIGINT) AS passes_to_go,
    COALESCE(e.proven_at, t.proven_at) AS proven_at, COALESCE(e.failed_at, t.failed_at) AS failed_at,
    COALESCE(e.failed_launch_id, t.failed_launch_id) AS failed_launch_id, COALESCE(e.relapsed_at, t.relapsed_at) AS relapsed_at,
    -- Once the runs next to the claim have expired, those that are left are not the first after it.
    e.is_soon_back OR t.is_soon_back AND runs_before > 0 AS is_soon_back
FROM claim_starts s
LEFT JOIN totals t ON s.case_id = t.case_id AND s.record_id = t.record_id
LEFT JOIN expired_claims e ON s.record_id = e.record_id
