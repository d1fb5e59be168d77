-- One row is a likely cause of a case's failures, with its evidence and the usual remedy. A case
-- has no row if it is gone, or if the evidence is thin, and may have several.
SELECT case_id, suite, name, verdict, cause, evidence, remedy, module_of(suite) AS module FROM symptoms
UNION ALL
SELECT
    v.case_id, suite, name, verdict, CASE WHEN role = 'overlap' THEN 'overlap' ELSE 'order' END AS cause, c.evidence,
    CASE role
        WHEN 'polluter' THEN 'Have that case undo what it changes, or have this one set up its own state.'
        WHEN 'setter' THEN 'Have this case set up what it now takes from that one.'
        ELSE 'Find the file, port or row that they share, and give each case its own.'
    END AS remedy,
    module
FROM case_verdicts v
JOIN culprits c ON v.case_id = c.case_id
