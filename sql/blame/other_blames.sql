-- One row per failure that is no flake. They are the fewer, so a join with them keeps the others in order of case.
SELECT * FROM blamed_runs WHERE blame <> 'flake'
