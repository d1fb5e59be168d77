-- One row per counted case run, with the number of the case's `scored` runs so far. Windows count by that
-- number, so a refresh can leave out the clean passes at which it checks nothing.
SELECT
    *,
    sum(CAST(scored AS BIGINT)) OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment ROWS UNBOUNDED PRECEDING) AS run
FROM (
    SELECT counted_runs.*, is_scored(branch, has_main IS TRUE) AS scored
    FROM main_seen
    RIGHT JOIN counted_runs ON has_main = (branch IS NOT NULL)
)
