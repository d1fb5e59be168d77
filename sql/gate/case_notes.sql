-- One row per case that has owners or is muted. `gate` narrows `case_paths` to the cases that failed.
SELECT p.case_id, owners, author AS muted_by, until AS muted_until, note AS mute_note
FROM case_paths p
LEFT JOIN owner_lists() o ON p.case_id = o.case_id
LEFT JOIN (SELECT * FROM mutes WHERE active) m ON p.case_id = m.case_id
WHERE owners IS NOT NULL OR until IS NOT NULL
