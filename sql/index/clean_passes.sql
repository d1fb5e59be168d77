-- One row per run that a refresh keeps out of `case_runs`, because it is one attempt that passed and
-- has nothing to fold. A query gets those from `case_runs`, and none from here.
SELECT launch_id, environment, duration_ms FROM aliased_attempts WHERE false
