-- The values that the filter `owner` takes.
SELECT owner FROM owner_names ORDER BY owner = 'none', owner
