-- One row is a likely cause of a case's failures, with its evidence and the usual remedy. A case
-- has no row if it is stable or gone, or if the evidence is thin, and may have several.
WITH suspects AS (
    SELECT case_id, suite, name, verdict, since FROM case_verdicts WHERE verdict <> 'stable' AND failures > 0 AND NOT gone
),

-- As in the verdict, incidents and failures on side branches are no evidence.
aged AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY case_id, environment, on_main ORDER BY launch_time DESC, launch_id DESC) AS age,
        row_number() OVER (PARTITION BY case_id, stumbled ORDER BY launch_time DESC, launch_id DESC, environment) AS recency
    FROM (
        SELECT
            case_id, launch_id, launch_time, environment, duration_ms, outcome,
            outcome = 'fail' OR flaky_run AS stumbled,
            is_main(branch, $main_branches) AS on_main
        FROM evidence_runs
        WHERE case_id IN (SELECT case_id FROM suspects) AND outcome IS NOT NULL AND NOT incident
    )
    WHERE on_main OR outcome = 'pass'
),

-- The verdict's window, less the failures that ended before the present ones began.
runs AS (
    SELECT aged.*
    FROM aged
    JOIN suspects ON aged.case_id = suspects.case_id
    WHERE age <= $verdict_window AND (stumbled AND launch_time < since) IS NOT TRUE
),

by_environment AS (
    SELECT case_id, environment, COUNT(*) AS runs, SUM(CAST(stumbled AS BIGINT)) AS failures
    FROM runs
    GROUP BY case_id, environment
),

elsewhere AS (
    SELECT
        *,
        SUM(runs) OVER (PARTITION BY case_id) - runs AS other_runs,
        SUM(failures) OVER (PARTITION BY case_id) - failures AS other_failures
    FROM by_environment
),

-- Four times the rate elsewhere, with a chi-squared of 10: chance gives that about once in 600.
environment_specific AS (
    SELECT
        case_id,
        'environment' AS cause,
        concat(
            'Failed ', failures, ' of ', runs, ' runs in ', COALESCE(NULLIF(environment, ''), 'the unnamed environment'),
            ', and ', other_failures, ' of ', other_runs, ' elsewhere.'
        ) AS evidence,
        'Compare that environment''s versions, locale, paths and resources with one where the case passes.' AS remedy
    FROM elsewhere
    WHERE failures >= 4
        AND failures * other_runs > 4 * other_failures * runs
        AND (runs + other_runs) * power(CAST(failures * other_runs - other_failures * runs AS DOUBLE), 2)
            >= 10.0 * runs * other_runs * (failures + other_failures) * (runs + other_runs - failures - other_failures)
),

passing_time AS (
    SELECT case_id, median(CAST(duration_ms AS DOUBLE)) AS passing_ms FROM runs WHERE NOT stumbled GROUP BY case_id
),

-- A flake can change its way of failing, so only its last 20 failures are read.
symptoms AS (
    SELECT
        m.case_id,
        m.duration_ms,
        -- A wait for an element also times out, so the narrower symptoms come first.
        CASE
            WHEN regexp_like(m.summary, '(?i)selector|locator|xpath|(no ?such|stale) ?element|element.*not (found|visible|attached|clickable|interactable)')
                THEN 'selectors'
            WHEN regexp_like(m.summary, '(?i)already (exists|in use|registered)|duplicate (key|entry)|unique constraint|EEXIST|EADDRINUSE|not empty|ENOTEMPTY|left ?over')
                THEN 'leftovers'
            WHEN m.status = 'timeout' OR regexp_like(m.summary, '(?i)timed? ?out|deadline|time limit')
                THEN 'timeouts'
            WHEN regexp_like(m.summary, '(?i)\b(date|datetime|clock|time ?zone|daylight|midnight|timestamp)s?\b|\d{4}-\d\d-\d\d.*\d{4}-\d\d-\d\d')
                THEN 'clocks'
        END AS symptom,
        m.launch_id,
        m.environment
    FROM message_signatures m
    JOIN runs r ON m.case_id = r.case_id AND m.launch_id = r.launch_id AND m.environment = r.environment
    WHERE r.stumbled AND r.recency <= 20
),

-- Retries repeat a symptom without adding evidence, so each run counts once.
run_symptoms AS (
    SELECT case_id, MIN(symptom) AS symptom, MAX(duration_ms) AS duration_ms
    FROM symptoms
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
),

symptomatic AS (
    SELECT c.case_id, a.cause, concat(c.shown, ' of ', c.failures, ' failures ', a.sight, '.') AS evidence, a.remedy
    FROM (SELECT *, SUM(shown) OVER (PARTITION BY case_id) AS failures FROM symptom_counts) c
    JOIN advice a ON c.symptom = a.symptom
    WHERE c.shown >= 3 AND 2 * c.shown >= c.failures
),

-- Cases broken by one commit also fail together, so only flakes are paired.
flakes AS (
    SELECT case_id, launch_id, environment, stumbled, runs, failures
    FROM (
        SELECT
            *,
            COUNT(*) OVER (PARTITION BY case_id, environment) AS runs,
            SUM(CAST(stumbled AS BIGINT)) OVER (PARTITION BY case_id, environment) AS failures
        FROM runs
        WHERE on_main AND case_id IN (SELECT case_id FROM suspects WHERE verdict = 'flaky')
    )
    WHERE failures >= 5
),

-- Failed attempts are few, so one case's partners are found without folding every case's runs.
partners AS (
    SELECT DISTINCT case_id, launch_id, environment
    FROM message_signatures
    WHERE case_id IN (SELECT case_id FROM suspects WHERE verdict = 'flaky')
),

-- Both are counted over the first one's runs, since the other may be older or younger.
pairs AS (
    SELECT
        a.case_id,
        b.case_id AS partner_id,
        SUM(CAST(a.stumbled AS BIGINT)) AS together,
        MAX(a.failures) AS own,
        COUNT(*) AS theirs,
        CAST(MAX(a.runs) AS DOUBLE) AS runs
    FROM flakes a
    JOIN partners b ON a.launch_id = b.launch_id AND a.environment = b.environment AND a.case_id <> b.case_id
    GROUP BY a.case_id, b.case_id, a.environment
    HAVING SUM(CAST(a.stumbled AS BIGINT)) >= 5
),

correlations AS (
    SELECT *, (together * runs - own * theirs) / NULLIF(sqrt((runs - own) * (runs - theirs) * own * theirs), 0) AS phi
    FROM pairs
),

-- A suite has very many pairs, so the bar is five standard deviations.
companions AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY case_id ORDER BY phi DESC, together DESC, partner_id) AS closeness
    FROM correlations
    WHERE phi >= 0.5 AND phi * sqrt(runs) >= 5
),

shared_state AS (
    SELECT
        c.case_id,
        'shared state or order' AS cause,
        concat(
            'Failed together with "', s.name, '" in ', c.together, ' launches, where chance would give ',
            round(c.own * c.theirs / c.runs, 1), '.'
        ) AS evidence,
        'Find the file, port, row or global that they share, and give each case its own.' AS remedy
    FROM companions c
    JOIN suspects s ON c.partner_id = s.case_id
    WHERE c.closeness = 1
),

causes AS (
    SELECT * FROM environment_specific
    UNION ALL SELECT * FROM symptomatic
    UNION ALL SELECT * FROM shared_state
)

SELECT s.case_id, s.suite, s.name, s.verdict, c.cause, c.evidence, c.remedy
FROM causes c
JOIN suspects s ON c.case_id = s.case_id
