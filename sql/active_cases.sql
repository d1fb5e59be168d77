-- One row per case that is still part of the project: not gone, archived or unmerged. It is an `open_flake`
-- if its verdict is flaky and no fix of it is confirmed. Every count and list of flakes to fix reads that.
SELECT
    v.case_id, v.suite, v.name, verdict, flake_chance, last_run_at,
    critical IS TRUE AS critical, flagged IS TRUE AS flagged, executions, flaky_runs, f.status AS fix,
    verdict = 'flaky' AND f.status IS DISTINCT FROM 'confirmed' AS open_flake
FROM case_verdicts v
LEFT JOIN case_scores s ON v.case_id = s.case_id
LEFT JOIN fix_checks f ON v.case_id = f.case_id
WHERE NOT (gone OR unmerged OR archived IS TRUE)
