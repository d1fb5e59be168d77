-- One row: the project's present settings. The `triage` table has each change.
SELECT
    $window AS "window",
    $min_executions AS min_executions,
    $threshold AS threshold,
    $branch_list AS branches,
    CAST($target_flake_rate AS DOUBLE) AS target_flake_rate,
    $detector AS detector,
    $verdict_window AS verdict_window,
    $main_branch_list AS main_branches,
    $show_newly_flagged AS show_newly_flagged,
    $keep_output AS keep_output
