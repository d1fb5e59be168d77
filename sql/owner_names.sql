-- One row per value that the filter `owner` takes.
SELECT owner FROM owner_rules WHERE owner IS NOT NULL
UNION
SELECT 'none' AS owner
