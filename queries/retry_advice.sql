-- For each flake, the share of failures that its first, second and third retry rescued, what those retries cost, and how
-- many it needs. Those whose retries hide most failures come first.
--
-- Retries are not independent, so each is measured among the failures that reached it. Only the runner's own retries
-- count, and no re-run of a job.
--
-- @param red_chance float = 0.01 -- the chance that one flake may have of making a launch red
-- @param days integer = 90 -- without `since`, the days to count, ending with the project's newest launch
-- @filters
-- @tool
WITH counted AS (
    SELECT
        case_id, min(launch_time) AS first_failed_at,
        count(CASE WHEN retry = 0 AND failed THEN 1 END) AS failures,
        count(CASE WHEN retry > 0 AND NOT failed THEN 1 END) AS hidden,
        count(CASE WHEN retry = 1 AND NOT failed THEN 1 END) AS hidden_1,
        count(CASE WHEN retry IN (1, 2) AND NOT failed THEN 1 END) AS hidden_2,
        count(CASE WHEN retry IN (1, 2, 3) AND NOT failed THEN 1 END) AS hidden_3,
        count(CASE WHEN retry = 1 THEN 1 END) AS first_tried,
        count(CASE WHEN retry = 2 THEN 1 END) AS second_tried,
        count(CASE WHEN retry = 3 THEN 1 END) AS third_tried,
        avg(CASE WHEN retry = 1 THEN CAST(NOT failed AS DOUBLE) END) AS first_rescued,
        avg(CASE WHEN retry = 2 THEN CAST(NOT failed AS DOUBLE) END) AS second_rescued,
        avg(CASE WHEN retry = 3 THEN CAST(NOT failed AS DOUBLE) END) AS third_rescued,
        sum(CASE WHEN retry = 1 THEN duration_ms ELSE 0 END) AS first_ms,
        sum(CASE WHEN retry = 2 THEN duration_ms ELSE 0 END) AS second_ms,
        sum(CASE WHEN retry = 3 THEN duration_ms ELSE 0 END) AS third_ms
    FROM chosen_tries()
    GROUP BY case_id
),

-- The calm before its first failure would flatter a flake that is new.
exposed AS (
    SELECT c.case_id AS exposed_id, count(DISTINCT launch_id) AS launches
    FROM counted c
    JOIN chosen_runs() r ON c.case_id = r.case_id
    WHERE outcome IS NOT NULL AND launch_time >= first_failed_at
        AND ($branch IS NOT NULL OR COALESCE(r.branch, '') IN (SELECT COALESCE(branch, '') FROM branches WHERE counted))
    GROUP BY c.case_id
),

-- So would the calm before a relapse, so the launches count for no more than the verdict's rate allows.
remaining AS (
    SELECT
        counted.*, launches, LEAST(CAST(launches AS DOUBLE), counted.failures / NULLIF(failure_rate_low, 0)) AS exposure,
        (1 - first_rescued) * (1 - second_rescued) AS left_2,
        (1 - first_rescued) * (1 - second_rescued) * (1 - third_rescued) AS left_3
    FROM counted
    JOIN exposed ON case_id = exposed_id
    JOIN case_verdicts v ON exposed_id = v.case_id
),

-- Advice rests on the upper end of a 95% interval. Only a failure that a retry was seen to rescue counts as rescued,
-- since some reports leave out the retries of a test that fails them all.
advised AS (
    SELECT
        *,
        CASE
            WHEN rate_high(LEAST(failures, exposure), exposure) <= $red_chance THEN 0
            WHEN rate_high(LEAST(failures - hidden_1, exposure), exposure) <= $red_chance THEN 1
            WHEN rate_high(LEAST(failures - hidden_2, exposure), exposure) <= $red_chance THEN 2
            WHEN rate_high(LEAST(failures - hidden_3, exposure), exposure) <= $red_chance THEN 3
        END AS retries_needed,
        failures / exposure * rate_low(left_3 * third_tried / left_2, third_tried / left_2) > $red_chance AS is_beyond_retries
    FROM remaining
)

SELECT
    a.case_id, suite, name, launches, failures, hidden, retries_needed,
    CASE
        WHEN retries_needed = 0 THEN 'It fails too rarely to need a retry.'
        WHEN retries_needed = 1 THEN 'One retry is enough.'
        WHEN retries_needed > 1 THEN concat(retries_needed, ' retries are enough.')
        WHEN is_beyond_retries THEN 'Three retries are not enough: fix it.'
        WHEN first_tried = 0 THEN 'Too few retries to tell: none is recorded.'
        ELSE concat('Too few retries to tell: ', first_tried, ' first, ', second_tried, ' second and ', third_tried, ' third.')
    END AS advice,
    first_tried, round(first_rescued, 6) AS first_rescued, first_ms,
    second_tried, round(second_rescued, 6) AS second_rescued, second_ms,
    third_tried, round(third_rescued, 6) AS third_rescued, third_ms
FROM advised
JOIN active_cases a ON advised.case_id = a.case_id
WHERE open_flake
ORDER BY hidden DESC, failures DESC, suite, name
