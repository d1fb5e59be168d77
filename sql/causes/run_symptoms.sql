-- One row per run among a case's `last_failures`, with the symptom that its messages show, if any.
WITH attempt_symptoms AS (
    SELECT
        m.case_id,
        m.duration_ms,
        -- A wait for an element also times out, so the narrower symptoms come first.
        CASE
            WHEN regexp_like(m.summary, '(?i)selector|locator|xpath|(no ?such|stale) ?element|element.*not (found|visible|attached|clickable|interactable)')
                THEN 'selectors'
            WHEN regexp_like(m.summary, '(?i)already (exists|in use|registered)|duplicate (key|entry)|unique constraint|EEXIST|EADDRINUSE|not empty|ENOTEMPTY|left ?over')
                THEN 'leftovers'
            WHEN is_timeout(m.status, m.summary)
                THEN 'timeouts'
            WHEN regexp_like(m.summary, '(?i)\b(date|datetime|clock|time ?zone|daylight|midnight|timestamp)s?\b|\d{4}-\d\d-\d\d.*\d{4}-\d\d-\d\d')
                THEN 'clocks'
        END AS symptom,
        m.launch_id,
        m.environment
    FROM last_failures m
)

-- Retries repeat a symptom without adding evidence, so each run counts once.
SELECT case_id, MIN(symptom) AS symptom, MAX(duration_ms) AS duration_ms
FROM attempt_symptoms
GROUP BY case_id, launch_id, environment
