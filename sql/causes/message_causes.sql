-- One row per case and symptom that at least half of its last failures show.
--
-- Only attempts tell the time of a pass, so it is read for just the cases whose symptom may be `slow`.
WITH unexplained AS (
    SELECT case_id
    FROM run_symptoms
    GROUP BY case_id
    HAVING count(*) FILTER (WHERE symptom IS NULL AND duration_ms >= 100) >= GREATEST(3, (count(*) + 1) / 2)
),

passing_time AS (
    SELECT a.case_id, median(CAST(duration_ms AS DOUBLE)) AS passing_ms
    FROM (SELECT t.case_id, environment, first_at FROM unexplained u JOIN cause_tracks t ON u.case_id = t.case_id) AS windows
    JOIN aliased_attempts a ON windows.case_id = a.case_id AND windows.environment = a.environment
    WHERE status = 'passed' AND attempt = 1 AND run_attempt = 1 AND launch_time >= first_at
    GROUP BY a.case_id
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
