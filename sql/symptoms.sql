-- One row per likely cause that a case's failures show by themselves: where, with what message and beside
-- which others they come. `likely_causes` adds what the order of running shows, which takes longer.
WITH shared_state AS (
    SELECT
        c.case_id,
        'shared state or order' AS cause,
        concat(
            'Failed together with "', s.name, '" in ', c.together, ' launches, where chance would give ',
            round(c.own * c.theirs / c.runs, 1), '.'
        ) AS evidence,
        'Find the file, port, row or global that they share, and give each case its own.' AS remedy
    FROM companions c
    JOIN deciding_tracks s ON c.partner_id = s.case_id
    WHERE c.closeness = 1
),

causes AS (
    SELECT * FROM environment_causes
    UNION ALL SELECT * FROM message_causes
    UNION ALL SELECT * FROM shared_state
)

SELECT s.case_id, s.suite, s.name, s.verdict, c.cause, c.evidence, c.remedy
FROM causes c
JOIN case_verdicts s ON c.case_id = s.case_id
WHERE NOT gone
