-- The rows of `case_durations` whose case has become slower. The store reads them far sooner, since it
-- leaves out the tracks in which the median time rises nowhere by `slower_percent()` and `slower_ms()`.
SELECT * EXCLUDE (slower) FROM case_durations WHERE slower
