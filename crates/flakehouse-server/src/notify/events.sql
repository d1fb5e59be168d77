-- One row per event that a target may not have had. Those of defects come from their log, after the
-- target's cursor. The others are states, and have a `state` that lasts as long as they do. A state
-- that began after the last round's newest launch is also told from history, in case it has ended.
WITH breaks AS (
    SELECT case_id, suite, name, since, launch_time, reason, first_bad_commit
    FROM (
        SELECT *, lag(verdict) OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment) AS verdict_before
        FROM verdict_history
        WHERE case_id IN (SELECT case_id FROM job_failures WHERE failed AND launch_time > $newest_launch)
    )
    WHERE $broken AND launch_time > $newest_launch AND environment_verdict = 'broken' AND verdict_before <> 'broken'
        AND case_id NOT IN (SELECT case_id FROM case_scores WHERE archived)
),

events AS (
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
        'broken' AS kind, concat(case_id, '.broken.', CAST(since AS BIGINT)) AS state,
        concat(case_id, '.broken.', CAST(since AS BIGINT)) AS event_id,
        COALESCE(since, launch_time) AS recorded_at, case_id, suite, name, reason, first_bad_commit AS commit_sha
    FROM breaks
    UNION ALL BY NAME
    SELECT
        'fix_confirmed' AS kind, concat(record_id, '.confirmed') AS state, concat(record_id, '.confirmed') AS event_id,
        GREATEST(confirmed_at, claimed_at) AS recorded_at, case_id, suite, name, 'Had passed for long enough, until it failed again.' AS reason, commit_sha
    FROM fix_checks
    WHERE $fixes AND status <> 'confirmed' AND confirmed_at IS NOT NULL
    UNION ALL BY NAME
    SELECT
        CASE status WHEN 'confirmed' THEN 'fix_confirmed' ELSE 'fix_refuted' END AS kind,
        concat(record_id, '.', status) AS state, concat(record_id, '.', status) AS event_id,
        GREATEST(decided_at, claimed_at) AS recorded_at, case_id, suite, name, reason, commit_sha
    FROM fix_checks
    WHERE $fixes AND status <> 'watching'
    UNION ALL BY NAME
    -- Three days ahead, so that a weekend cannot hide it, but not in the first half of a short mute.
    SELECT
        'mute_ending' AS kind, concat(record_id, '.ending') AS state, concat(record_id, '.ending') AS event_id,
        arrow_cast(now(), 'Timestamp(Microsecond, Some("UTC"))') AS recorded_at, case_id, suite, name,
        concat('The mute by ', author, ' ends at ', to_char(until, '%F %R UTC'), ', and its failures may then block again') AS reason
    FROM mutes
    WHERE $mutes AND active AND until < now() + INTERVAL '3 days'
        AND to_unixtime(until) + to_unixtime(muted_at) <= 2 * to_unixtime(now())
)
SELECT events.*, flaky_score, passes, failures, issue_url, owners
FROM events
LEFT JOIN case_scores ON events.case_id = case_scores.case_id
LEFT JOIN case_issues ON events.case_id = case_issues.case_id
LEFT JOIN (SELECT case_id, array_agg(owner ORDER BY owner) AS owners FROM case_owners GROUP BY case_id) AS owned
    ON events.case_id = owned.case_id
