-- How many launches were red, and how many of those a retry or a re-run turned green.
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
    FROM launches
    WHERE ($commit IS NULL OR starts_with(commit_sha, $commit))
        AND ($launch IS NULL OR starts_with(launch_id, $launch))
        AND chosen_launch()
)

SELECT
    *,
    CASE WHEN first_attempt_red + final_red = 0 THEN 1 - power(0.05, 1.0 / NULLIF(launches, 0)) END AS highest_unseen_rate
FROM totals
