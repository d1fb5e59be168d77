-- How often each case failed, with a 95% interval for its rate.
--
-- `failures` counts failed runs and `rescued` runs that passed after a failed attempt. The rate counts both.
--
-- @param launch text = null -- only launches whose id starts with this, such as one batch of `repeat`
-- @param commit text = null -- only launches of commits that start with this
-- @filters
WITH counts AS (
    SELECT
        case_id, suite, name,
        COUNT(*) AS runs,
        COUNT(CASE WHEN outcome = 'fail' THEN 1 END) AS failures,
        COUNT(CASE WHEN flaky_run THEN 1 END) AS rescued
    FROM case_runs
    WHERE outcome IS NOT NULL
        AND chosen_batch()
        AND chosen_run(case_runs.case_id)
    GROUP BY case_id, suite, name
)

SELECT
    *,
    CAST(failures + rescued AS DOUBLE) / runs AS failure_rate,
    rate_low(failures + rescued, runs) AS failure_rate_low,
    rate_high(failures + rescued, runs) AS failure_rate_high
FROM counts
WHERE failures + rescued > 0
ORDER BY failures DESC, rescued DESC, suite, name
