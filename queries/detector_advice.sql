-- Whether the rule serves this project badly: its defects close and come back, or most flaky cases have none.
--
-- @param days integer = 28 -- the days of defects to count, ending with the project's newest launch
WITH lately AS (
    SELECT count(*) AS defects, count(DISTINCT case_id) AS cases, count(CASE WHEN ended_by = 'cleared' THEN 1 END) AS returns
    FROM (
        SELECT case_id, lag(close_reason) OVER (PARTITION BY case_id ORDER BY opened_at) AS ended_by
        FROM defects
        WHERE day_number(opened_at) + $days > (SELECT day_number(newest_launch_at) FROM present)
    )
),

flakes AS (
    SELECT count(*) AS flaky_cases, count(*) - count(open.case_id) AS missed_cases
    FROM case_verdicts v
    JOIN case_scores s ON v.case_id = s.case_id
    LEFT JOIN (SELECT DISTINCT case_id FROM defects WHERE status = 'open') AS open ON v.case_id = open.case_id
    WHERE verdict = 'flaky' AND NOT (gone OR unmerged OR archived)
)

SELECT
    *,
    detector = 'rule' AND returns >= 2 AND 3 * returns >= defects AS flaps,
    detector = 'rule' AND 2 * missed_cases > flaky_cases AS misses
FROM (SELECT detector FROM settings)
CROSS JOIN lately
CROSS JOIN flakes
