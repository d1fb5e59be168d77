-- One row per counted case run, marked if its launch is an incident: what verdicts are drawn from.
SELECT counted_runs.*, incident_id IS NOT NULL AS incident
FROM (SELECT launch_id AS incident_id, environment AS incident_environment FROM incidents)
RIGHT JOIN counted_runs ON launch_id = incident_id AND environment = incident_environment
