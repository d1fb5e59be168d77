-- One row per case and symptom that at least half of its last failures show.
WITH passing_time AS (
    SELECT a.case_id, median(CAST(duration_ms AS DOUBLE)) AS passing_ms
    FROM cause_tracks windows
    JOIN aliased_attempts a ON windows.case_id = a.case_id AND windows.environment = a.environment
    WHERE status = 'passed' AND attempt = 1 AND run_attempt = 1 AND launch_time >= first_at
    GROUP BY a.case_id
),

attempt_symptoms AS (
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
),

-- Retries repeat a symptom without adding evidence, so each run counts once.
run_symptoms AS (
    SELECT case_id, MIN(symptom) AS symptom, MAX(duration_ms) AS duration_ms
    FROM attempt_symptoms
    GROUP BY case_id, launch_id, environment
),

symptom_counts AS (
    SELECT
        s.case_id,
        COALESCE(s.symptom, CASE WHEN s.duration_ms >= 2 * p.passing_ms + 100 THEN 'slow' END) AS symptom,
        COUNT(*) AS shown
    FROM run_symptoms s
    LEFT JOIN passing_time p ON s.case_id = p.case_id
    GROUP BY 1, 2
),

advice (symptom, cause, sight, remedy) AS (
    VALUES
        ('timeouts', 'timing', 'were timeouts',
         'Wait for the condition instead of a fixed time, and leave room for a loaded machine.'),
        ('slow', 'timing', 'took over twice as long as a pass',
         'Look for a wait or poll that gives up, and wait for the event itself.'),
        ('selectors', 'test code', 'name a selector or locator',
         'Select by role or test id, and wait until the element is ready.'),
        ('clocks', 'test code', 'name a date or a clock',
         'Fix the clock and the time zone in the test.'),
        ('leftovers', 'test code', 'met something left over',
         'Give each run its own names, ports and folders, and clean up after a failure too.')
)

SELECT c.case_id, a.cause, concat(c.shown, ' of ', c.failures, ' failures ', a.sight, '.') AS evidence, a.remedy
FROM (SELECT *, SUM(shown) OVER (PARTITION BY case_id) AS failures FROM symptom_counts) c
JOIN advice a ON c.symptom = a.symptom
WHERE c.shown >= 3 AND 2 * c.shown >= c.failures
