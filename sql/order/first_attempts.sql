-- One row per case run that has a place: its first attempt. A retry runs after the test itself, which may clean up.
SELECT *
FROM placed_attempts
WHERE attempt = 1 AND has_outcome(status)
QUALIFY row_number() OVER (PARTITION BY case_id, launch_id, environment ORDER BY place, began) = 1
