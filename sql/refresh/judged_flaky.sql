-- One row per counted case run at which the verdict is `flaky`. Under `detector=evidence`, defects
-- follow this. It is given only `troubled_runs`.
SELECT case_id, launch_id, environment
FROM verdict_history
WHERE verdict = 'flaky'
