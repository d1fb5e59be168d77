-- One row per counted case run, marked if its launch is an incident: what verdicts are drawn from.
SELECT counted_runs.*, incidents.launch_id IS NOT NULL AS incident
FROM incidents
RIGHT JOIN counted_runs
    ON counted_runs.launch_id = incidents.launch_id AND counted_runs.environment = incidents.environment
