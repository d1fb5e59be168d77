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

-- The share of failures that is left after each retry. In a matrix, a launch may have several failures.
remaining AS (
    SELECT
        *, CAST(failures AS DOUBLE) / launches AS per_launch, 1 - first_rescued AS left_1,
        (1 - first_rescued) * (1 - second_rescued) AS left_2,
        (1 - first_rescued) * (1 - second_rescued) * (1 - third_rescued) AS left_3
    FROM counted
    JOIN exposed ON case_id = exposed_id
),

-- Advice rests on the upper end of a 95% interval, over as many failures as the measured retries stand for.
advised AS (
    SELECT
        *,
        CASE
            WHEN rate_high(LEAST(failures, launches), launches) <= $red_chance THEN 0
            WHEN per_launch * rate_high(left_1 * first_tried, first_tried) <= $red_chance THEN 1
            WHEN per_launch * rate_high(left_2 * second_tried / left_1, second_tried / left_1) <= $red_chance THEN 2
            WHEN per_launch * rate_high(left_3 * third_tried / left_2, third_tried / left_2) <= $red_chance THEN 3
        END AS retries_needed,
        per_launch * rate_low(left_3 * third_tried / left_2, third_tried / left_2) > $red_chance AS is_beyond_retries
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
