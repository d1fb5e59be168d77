-- One row per case, with its module. One case's `culprits` are found among that module's flakes alone.
SELECT case_id, module_of(suite) AS module FROM case_paths
