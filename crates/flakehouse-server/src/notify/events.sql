-- One row per event that a target may not have had. Those of defects come from their log, after the
-- target's cursor. The others are states, and have a `state` that lasts as long as they do.
WITH events AS (
    SELECT
        CASE event WHEN 'opened' THEN 'detected' ELSE 'closed' END AS kind,
        event_id, sequence, recorded_at, log.case_id, log.suite, log.name, launch_id, reason,
        log.defect_id, title, severity, category, status,
        CASE event WHEN 'opened' THEN occurred_at ELSE opened_at END AS opened_at
    FROM defect_events AS log
    JOIN defects ON log.defect_id = defects.defect_id
    WHERE (origin = 'upload' OR origin = 'triage' AND event = 'closed') AND recorded_at >= $since
        AND (sequence > $sequence OR (sequence = $sequence AND event_id > $event_id))
    UNION ALL BY NAME
    SELECT
        'broken' AS kind, concat('broken.', case_id) AS state, concat(case_id, '.broken.', CAST(since AS BIGINT)) AS event_id,
        COALESCE(since, last_run_at) AS recorded_at, case_id, suite, name, reason, first_bad_commit AS commit_sha
    FROM broken_cases
    WHERE $broken
    UNION ALL BY NAME
    SELECT
        concat('fix_', status) AS kind, concat(record_id, '.', status) AS state, concat(record_id, '.', status) AS event_id,
        GREATEST(decided_at, claimed_at) AS recorded_at, case_id, suite, name, reason, commit_sha
    FROM fix_checks
    WHERE $fixes AND status <> 'watching'
)
SELECT events.*, flaky_score, passes, failures, issue_url, owners
FROM events
LEFT JOIN case_scores ON events.case_id = case_scores.case_id
LEFT JOIN case_issues ON events.case_id = case_issues.case_id
LEFT JOIN (SELECT case_id, array_agg(owner ORDER BY owner) AS owners FROM case_owners GROUP BY case_id) AS owned
    ON events.case_id = owned.case_id
ORDER BY sequence NULLS LAST, event_id
