-- Failed attempts grouped by message, with numbers, ids and paths masked.
--
-- @param case_id text IN known_cases.case_id = null -- only this case
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
-- @param limit integer = 100 -- the most groups to return
-- @tool
SELECT
    signature,
    COUNT(*) AS failures,
    COUNT(DISTINCT case_id) AS cases,
    MIN(launch_time) AS first_seen_at,
    MAX(launch_time) AS last_seen_at,
    last_value(name ORDER BY launch_time, launch_id, name) AS latest_case,
    last_value(message ORDER BY launch_time, launch_id, name, message) AS latest_message
FROM message_signatures m
WHERE ($case_id IS NULL OR case_id = $case_id)
    AND chosen_batch()
    AND chosen_place(branch, environment) AND chosen_time(launch_time) AND chosen_owner(m.case_id)
    AND chosen_failure_label(m.case_id, m.launch_id, m.environment)
GROUP BY signature
ORDER BY failures DESC, signature
LIMIT $limit
