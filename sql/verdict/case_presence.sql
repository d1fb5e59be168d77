-- One row per case, with whether it is still part of the project. Any upload may change that for any case.
-- `busy_since` is the latest time since which the project, or a case of the suite, has run ten times more.
WITH project AS (
    SELECT
        COALESCE(bool_or(on_main), false) AS has_main,
        max(CASE WHEN on_main THEN busy_since END) AS main_busy_since,
        max(busy_since) AS busy_since
    FROM (
        SELECT on_main, lag(launch_time, context_runs()) OVER (PARTITION BY on_main ORDER BY launch_time) AS busy_since
        FROM (SELECT DISTINCT launch_id, launch_time, is_main(branch, $main_branches) AS on_main FROM launch_totals)
    )
),

suites AS (
    SELECT
        suite,
        max(CASE WHEN ran_on_main THEN busy_since END) AS main_busy_since,
        max(busy_since) AS busy_since,
        max(last_home_run_at) AS last_run_at,
        bool_or(ran_on_main) AS ran_on_main
    FROM deciding_tracks
    GROUP BY suite
)

SELECT
    v.case_id,
    -- A case must be absent for longer than its own last ten runs took, or a nightly one would be
    -- gone by noon. A suite that is absent whole may only not have been chosen, and gets two weeks.
    COALESCE(CASE WHEN v.ran_on_main THEN s.main_busy_since ELSE s.busy_since END >= v.last_home_run_at
            AND epoch_seconds(s.last_run_at) - epoch_seconds(v.last_home_run_at) > v.context_seconds
        OR epoch_seconds(CASE WHEN v.ran_on_main THEN p.main_busy_since ELSE p.busy_since END) - epoch_seconds(v.last_run_at)
            > GREATEST(14 * 86400, v.context_seconds), false) AS gone,
    -- A suite that only pull requests run is part of the project all the same.
    p.has_main AND NOT v.ran_on_main AND (s.ran_on_main OR NOT v.on_many_branches) AS unmerged,
    NOT p.has_main AS no_main_launch
FROM project p
CROSS JOIN suites s
JOIN deciding_tracks v ON s.suite = v.suite
