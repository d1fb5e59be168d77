-- How many defects each category has, by status.
--
-- @filters
SELECT
    category,
    count(CASE WHEN status = 'open' THEN 1 END) AS open,
    count(CASE WHEN status = 'closed' THEN 1 END) AS closed,
    count(CASE WHEN status = 'false_positive' THEN 1 END) AS false_positive
FROM defects
WHERE chosen_defect()
GROUP BY category
ORDER BY category
