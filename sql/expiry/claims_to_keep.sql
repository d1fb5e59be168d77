-- One row per claim of a fix, with what runs from before the `horizon` have shown. They become `expired_claims`.
SELECT
    record_id, proven_at,
    CASE WHEN failed_at < horizon THEN failed_at END AS failed_at,
    CASE WHEN failed_at < horizon THEN failed_launch_id END AS failed_launch_id,
    CASE WHEN relapsed_at < horizon THEN relapsed_at END AS relapsed_at,
    relapsed_at < horizon AND is_soon_back AS is_soon_back
FROM horizon CROSS JOIN claim_totals
