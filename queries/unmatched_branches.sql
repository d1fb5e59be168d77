-- The values of the settings `branches` and `main_branches` that match no launch. One main branch that matches is enough.
--
-- @param branches text = null -- try this value, in place of the setting's
-- @param main_branches text = null -- likewise
WITH patterns AS (
    SELECT setting, trim(pattern) AS pattern
    FROM (
        SELECT 'branches' AS setting, unnest(string_to_array(NULLIF(NULLIF(COALESCE($branches, branches), 'all'), 'auto'), ',')) AS pattern FROM settings
        UNION ALL
        SELECT 'main_branches' AS setting, unnest(string_to_array(COALESCE($main_branches, main_branches), ',')) AS pattern FROM settings
    )
    WHERE trim(pattern) <> ''
),

tried AS (
    SELECT setting, pattern, bool_or(matches_pattern(branch, pattern) IS TRUE OR branch IS NULL AND setting = 'main_branches') AS found
    FROM patterns
    CROSS JOIN (SELECT branch FROM branches)
    GROUP BY setting, pattern
)

SELECT setting, pattern
FROM tried
QUALIFY NOT found AND (setting = 'branches' OR NOT bool_or(found) OVER (PARTITION BY setting))
ORDER BY setting, pattern
