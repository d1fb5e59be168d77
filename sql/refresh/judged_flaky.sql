-- One row per counted case run at which the verdict is `flaky`. Under `detector=evidence`, defects follow this.
SELECT case_id, launch_id, environment
FROM case_levels
WHERE case_level = flaky()
