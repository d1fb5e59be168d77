-- The muted cases, with who muted them and why. Those whose mute ends soonest come first.
--
-- @param case_id text IN known_cases.case_id = null -- only this case
-- @param ended boolean = false -- also the mutes that have ended
-- @filters owner
-- @tool
SELECT m.case_id, suite, name, until, active, ended, author, note, muted_at, owners
FROM mutes m
LEFT JOIN owner_lists() o ON m.case_id = o.case_id
WHERE (active OR $ended) AND ($case_id IS NULL OR m.case_id = $case_id) AND chosen_owner(m.case_id)
ORDER BY active DESC, until, suite, name
