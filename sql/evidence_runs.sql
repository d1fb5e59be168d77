-- One row per counted case run, marked if its launch is an incident, or tests an outdated commit: what
-- verdicts are drawn from.
WITH marks AS (
    SELECT l.launch_id AS marked_id, l.environment AS marked_environment, incidents.launch_id IS NOT NULL AS incident, outdated
    FROM incidents
    RIGHT JOIN launch_index l ON incidents.launch_id = l.launch_id AND incidents.environment = l.environment
    WHERE outdated OR incidents.launch_id IS NOT NULL
)

SELECT counted_runs.*, incident IS TRUE AS incident, outdated IS TRUE AS outdated
FROM marks
RIGHT JOIN counted_runs ON launch_id = marked_id AND environment = marked_environment
