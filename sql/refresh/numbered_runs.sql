-- One row per counted case run, with its number among the case's. Windows count by that number, so a
-- refresh can leave out the clean passes at which it checks nothing.
SELECT *, CAST(row_number() OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment) AS BIGINT) AS run
FROM counted_runs
