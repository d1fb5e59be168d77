-- How many launches were red, and how many of those a retry or a re-run turned green. A launch counts
-- once, in however many environments it ran.
--
-- With no red launch at all, `highest_unseen_rate` is the highest rate of red launches that would
-- still have gone unseen once in 20 times.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
WITH totals AS (
    SELECT
        COUNT(*) AS launches,
        COUNT(CASE WHEN first_attempt_red THEN 1 END) AS first_attempt_red,
        COUNT(CASE WHEN first_attempt_red AND NOT final_red THEN 1 END) AS rescued,
        COUNT(CASE WHEN final_red THEN 1 END) AS final_red
    FROM (
        SELECT sum(first_attempt_failures) > 0 AS first_attempt_red, sum(failed) > 0 AS final_red
        FROM chosen_launches()
        WHERE chosen_batch()
        GROUP BY launch_id
        HAVING sum(passed + failed) > 0 OR $owner IS NULL AND $label IS NULL
    )
)

SELECT
    *,
    CASE WHEN first_attempt_red + final_red = 0 THEN 1 - power(0.05, 1.0 / NULLIF(launches, 0)) END AS highest_unseen_rate
FROM totals
