-- The statuses, from the least grave to the gravest. The first two have no outcome.
CREATE MACRO gravity(status) AS
    array_position(['pending', 'skipped', 'passed', 'aborted', 'timeout', 'error', 'failed'], CAST(status AS TEXT));

CREATE MACRO has_outcome(status) AS status <> 'pending' AND status <> 'skipped';

CREATE MACRO is_failure(status) AS has_outcome(status) AND status <> 'passed';

-- Whether scores and verdicts count the runs of this branch: the `branches` setting.
CREATE MACRO is_counted(branch) AS $all_branches OR regexp_like(branch, $branches) IS TRUE;

-- How many last results a list shows of each case, whatever the window.
CREATE MACRO strip_runs() AS 25;

CREATE MACRO per_execution(amount, executions) AS amount / nullif(CAST(executions AS DOUBLE), 0);

-- A run's part in its launch's pace. The root keeps one long case from setting the pace alone.
CREATE MACRO pace_share(duration_ms) AS CAST(1000 * sqrt(CAST(duration_ms AS DOUBLE)) AS BIGINT);

-- No clock is a day ahead by accident of time zone, so a later time is wrong.
CREATE MACRO is_future(moment) AS epoch_seconds(moment) > to_unixtime(now()) + 86400;
