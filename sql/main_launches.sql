-- One row per launch on a main branch. While there is none, no failure counts for a verdict by itself.
SELECT * FROM launches WHERE is_main(branch, $main_branches)
