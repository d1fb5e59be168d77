-- One row per case and culprit of its last run of `isolate`, or one row if that found none. The finding
-- `stands` until someone calls the case fixed.
WITH records AS (
    SELECT COALESCE(a.case_id, t.case_id) AS tried_id, record_id, sequence, action, recorded_at, author
    FROM case_aliases a
    RIGHT JOIN triage t ON old_case_id = t.case_id
    WHERE action IN ('isolate', 'fixed')
),

last_records AS (
    SELECT *, sequence = max(sequence) OVER (PARTITION BY tried_id) AS stands
    FROM records
    QUALIFY sequence = max(sequence) OVER (PARTITION BY tried_id, action)
)

SELECT tried_id AS case_id, role, other_case_id, other_suite, other_name, finding, command, recorded_at, author, stands
FROM last_records r
JOIN experiments e ON r.record_id = e.record_id
