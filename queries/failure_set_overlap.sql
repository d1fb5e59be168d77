-- How often two red launches with the same number of failures failed in different cases.
--
-- This is how often "the same three failures as yesterday" is wrong when only the count is compared.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
WITH sets AS (
    SELECT failures, COUNT(*) AS launches
    FROM chosen_failure_sets()
    WHERE failures > 0
    GROUP BY failures, case_ids
),

counts AS (
    SELECT
        SUM(launches) * (SUM(launches) - 1) / 2 AS pairs,
        SUM(launches * (launches - 1) / 2) AS identical_pairs
    FROM sets
    GROUP BY failures
)

SELECT
    COALESCE(SUM(pairs), 0) AS pairs_same_count,
    COALESCE(SUM(pairs - identical_pairs), 0) AS pairs_different_members,
    CAST(SUM(pairs - identical_pairs) AS DOUBLE) / NULLIF(SUM(pairs), 0) AS share_different
FROM counts
