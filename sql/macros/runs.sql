-- The statuses, from the least grave to the gravest. The first two have no outcome.
CREATE MACRO gravity(status) AS
    array_position(['pending', 'skipped', 'passed', 'aborted', 'timeout', 'error', 'failed'], CAST(status AS TEXT));

CREATE MACRO has_outcome(status) AS status <> 'pending' AND status <> 'skipped';

CREATE MACRO is_failure(status) AS has_outcome(status) AND status <> 'passed';

-- Whether verdicts count the runs of this branch: the `branches` setting.
CREATE MACRO is_counted(branch) AS $all_branches OR regexp_like(branch, $branches) IS TRUE;

-- Whether the rule does. By default it leaves side branches out, once the project has a launch on a main one.
CREATE MACRO is_scored(branch, has_main) AS
    is_counted(branch) AND (NOT ($auto_branches AND has_main) OR is_main(branch, $main_branches));

-- How many last results a list shows of each case, whatever the window.
CREATE MACRO strip_runs() AS 25;

CREATE MACRO per_execution(amount, executions) AS amount / nullif(CAST(executions AS DOUBLE), 0);

-- A run's part in its launch's pace. The root keeps one long case from setting the pace alone.
CREATE MACRO pace_share(duration_ms) AS CAST(1000 * sqrt(CAST(duration_ms AS DOUBLE)) AS BIGINT);

-- The cases that someone has called fixed. A scan that is held to these reads no others.
CREATE MACRO claimed_cases() AS TABLE
    SELECT COALESCE(a.case_id, t.case_id) AS claimed_id FROM triage t LEFT JOIN case_aliases a ON t.case_id = old_case_id WHERE action = 'fixed';

-- Whether the rule flags a window, in which `minority` executions had the rarer outcome.
CREATE MACRO meets_rule(its_executions, minority, least_executions, percent) AS
    its_executions >= least_executions AND minority > 0 AND minority * 100 >= percent * its_executions;
