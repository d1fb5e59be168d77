-- One row per case that someone has muted, with its latest mute. While that is `active`, the gate excuses the
-- case's failures. It ends at `until`, when someone unmutes the case, or once a fix is confirmed.
WITH records AS (
    SELECT
        COALESCE(a.case_id, t.case_id) AS muted_id, COALESCE(a.suite, t.suite) AS suite, COALESCE(a.name, t.name) AS name,
        record_id, sequence, action, recorded_at, author, note, detail, launch_time AS newest_run_at
    FROM case_aliases a
    RIGHT JOIN triage t ON old_case_id = t.case_id
    WHERE action IN ('mute', 'unmute')
),

latest AS (
    SELECT *, sequence < max(sequence) OVER (PARTITION BY muted_id) AS is_lifted
    FROM records
    QUALIFY action = 'mute' AND sequence = max(sequence) OVER (PARTITION BY muted_id, action)
),

fixes AS (
    SELECT case_id AS fixed_id, max(confirmed_at) AS confirmed_at, max(claimed_at) AS claimed_at
    FROM fix_claims
    WHERE confirmed_at IS NOT NULL
    GROUP BY case_id
),

-- A fix that was confirmed before the mute does not end it.
ended AS (
    SELECT
        *,
        CASE
            WHEN is_lifted THEN 'unmuted'
            WHEN confirmed_at > newest_run_at OR claimed_at > recorded_at THEN 'fixed'
            WHEN until <= now() THEN 'expired'
        END AS ended
    FROM (SELECT *, arrow_cast(detail, 'Timestamp(Microsecond, Some("UTC"))') AS until FROM latest)
    LEFT JOIN fixes ON muted_id = fixed_id
)

SELECT muted_id AS case_id, suite, name, until, ended IS NULL AS active, ended, author, note, recorded_at AS muted_at, record_id
FROM ended
