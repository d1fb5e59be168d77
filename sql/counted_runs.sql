-- One row per case run that scores and verdicts count: those of the `branches` setting.
SELECT *
FROM case_runs
WHERE is_counted(branch)
