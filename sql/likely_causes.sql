-- One row is a likely cause of a case's failures, with its evidence and the usual remedy. A case
-- has no row if it is stable or gone, or if the evidence is thin, and may have several.
WITH suspects AS (
    SELECT case_id, verdict, since FROM deciding_tracks WHERE verdict <> 'stable' AND failures > 0
),

-- The verdict's window, less the failures that ended before the present ones began. As in the
-- verdict, incidents and failures on side branches are no evidence.
runs AS (
    SELECT *
    FROM (
        SELECT
            r.case_id, r.launch_id, r.launch_time, r.environment, on_main, verdict, since, outcome = 'fail' OR flaky_run AS stumbled,
            count(*) OVER (
                PARTITION BY r.case_id, r.environment, on_main ORDER BY r.launch_time, r.launch_id
                ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
            ) AS age
        FROM suspects
        JOIN case_outcomes r ON suspects.case_id = r.case_id
        LEFT ANTI JOIN incidents ON r.launch_id = incidents.launch_id AND r.environment = incidents.environment
        WHERE counted AND outcome IS NOT NULL AND (on_main OR outcome = 'pass')
    )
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
    SELECT a.case_id, median(CAST(duration_ms AS DOUBLE)) AS passing_ms
    FROM (SELECT case_id, environment, min(launch_time) AS first_at FROM runs GROUP BY case_id, environment) AS windows
    JOIN aliased_attempts a ON windows.case_id = a.case_id AND windows.environment = a.environment
    WHERE status = 'passed' AND attempt = 1 AND run_attempt = 1 AND launch_time >= first_at
    GROUP BY a.case_id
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
    FROM (
        SELECT case_id, launch_id, environment
        FROM runs
        WHERE stumbled
        QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment) <= 20
    ) r
    JOIN message_signatures m ON m.case_id = r.case_id AND m.launch_id = r.launch_id AND m.environment = r.environment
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

numbered AS (
    SELECT launch_id AS numbered_id, environment AS numbered_environment,
        CAST(row_number() OVER (PARTITION BY environment ORDER BY launch_time DESC, launch_id DESC) AS BIGINT) AS number
    FROM launch_totals
    WHERE is_main(branch, $main_branches)
),

-- Cases broken by one commit also fail together, so only flakes are paired. Their launches are sets of
-- bits, which are quick to compare.
flakes AS (
    SELECT
        case_id, environment, count(*) AS runs, sum(CAST(stumbled AS BIGINT)) AS own,
        bit_set(array_agg(number)) AS ran, bit_set(array_agg(number) FILTER (WHERE stumbled)) AS failed
    FROM numbered
    JOIN runs ON numbered_id = launch_id AND numbered_environment = environment
    WHERE verdict = 'flaky'
    GROUP BY case_id, environment
    HAVING sum(CAST(stumbled AS BIGINT)) >= 5
),

partners AS (
    SELECT case_id AS partner_id, environment AS partner_environment, bit_set(array_agg(number)) AS partner_failed
    FROM numbered
    JOIN job_failures ON numbered_id = launch_id AND numbered_environment = environment
    WHERE case_id IN (SELECT case_id FROM suspects WHERE verdict = 'flaky')
    GROUP BY case_id, environment
    HAVING count(*) >= 5
),

-- Both are counted over the first one's runs, since the other may be older or younger. The correlation
-- that it takes is out of reach unless over a quarter of the failures are shared.
pairs AS (
    SELECT
        case_id, partner_id, own, CAST(runs AS DOUBLE) AS runs,
        shared_bits(failed, partner_failed) AS together, shared_bits(ran, partner_failed) AS theirs
    FROM flakes
    JOIN partners ON environment = partner_environment AND shared_bits(failed, partner_failed) >= GREATEST(5, own / 4)
    WHERE case_id <> partner_id
),

correlations AS (
    SELECT *, (together * runs - own * theirs) / NULLIF(sqrt((runs - own) * (runs - theirs) * own * theirs), 0) AS phi
    FROM pairs
),

-- A suite has very many pairs, so the bar is five standard deviations.
companions AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY case_id ORDER BY phi DESC, together DESC, partner_id) AS closeness
    FROM correlations
    WHERE phi >= 0.5 AND phi * sqrt(runs) >= 5 AND partner_id IN (SELECT case_id FROM case_verdicts WHERE NOT gone)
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
    JOIN deciding_tracks s ON c.partner_id = s.case_id
    WHERE c.closeness = 1
),

causes AS (
    SELECT * FROM environment_specific
    UNION ALL SELECT * FROM symptomatic
    UNION ALL SELECT * FROM shared_state
)

SELECT s.case_id, s.suite, s.name, s.verdict, c.cause, c.evidence, c.remedy
FROM causes c
JOIN case_verdicts s ON c.case_id = s.case_id
WHERE NOT gone
