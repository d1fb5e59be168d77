-- The team's own models, each with how it is kept, and its error if it has failed.
--
-- @param failed boolean = false -- only those that have failed
-- @param built_in boolean = false -- list Flakehouse's own instead
SELECT name, kept, last_runs, description, error
FROM models
WHERE built_in = $built_in AND (error IS NOT NULL OR NOT $failed)
ORDER BY name
