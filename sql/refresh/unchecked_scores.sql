-- One row per case that a refresh meets and does not check: its row of `case_scores` as it was,
-- with its present marks.
SELECT previous.* REPLACE (
    flagged AND archived_since IS NOT TRUE AS flagged,
    states.archived IS TRUE AS archived,
    states.critical IS TRUE AS critical,
    coalesce(states.last_seen_at, previous.last_seen_at) AS last_seen_at,
    coalesce(states.last_launch_id, previous.last_launch_id) AS last_launch_id,
    coalesce(states.last_environment, previous.last_environment) AS last_environment
)
FROM previous_scores AS previous
LEFT JOIN case_states AS states ON previous.case_id = states.case_id
WHERE checked_run IS NULL
