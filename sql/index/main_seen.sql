-- One row if the project has a launch on a main branch, and else none. A join with it keeps the order of runs.
SELECT true AS has_main FROM launch_index WHERE on_main LIMIT 1
