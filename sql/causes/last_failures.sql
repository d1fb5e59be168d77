-- One row per failed attempt in a case's last 20 failed runs. A flake can change its way of failing.
--
-- A join with `message_signatures` would reduce the messages of all its other failures too.
WITH summaries AS (
    SELECT a.case_id, a.launch_id, a.environment, verdict, status, duration_ms, summary_of(plain_message(message)) AS summary
    FROM (SELECT case_id, environment, verdict, unnest(last_failed) AS launch_id FROM cause_tracks) r
    JOIN notable_attempts a ON a.case_id = r.case_id AND a.launch_id = r.launch_id AND a.environment = r.environment
    WHERE is_failure(status)
)

SELECT * EXCLUDE (summary), NULLIF(summary, '') AS summary, signature_of(shape_of(summary, status)) AS signature FROM summaries
