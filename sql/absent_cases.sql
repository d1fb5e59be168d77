-- One row per case that the lists leave out, because it is gone or was never merged.
SELECT case_id FROM case_verdicts WHERE gone OR unmerged
