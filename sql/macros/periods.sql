-- What the filters keep of a period. The trend, the costs, the owners and the overview all read these.

CREATE MACRO day_number(moment) AS CAST(CAST(moment AS DATE) AS INTEGER);

-- Whether a time is in the period: from `since`, or else for `days`, up to `until` or else the present.
-- Later launches of branches that do not count are in it.
CREATE MACRO chosen_day(moment) AS
    ($since IS NOT NULL OR $days IS NULL OR day_number(moment) + $days > CASE
        WHEN $until IS NULL THEN (SELECT day_number(newest_launch_at) FROM present)
        ELSE day_number($until - INTERVAL '1 microsecond')
    END);

CREATE MACRO in_period(moment) AS chosen_time(moment) AND chosen_day(moment);

-- Without `branch`, a period has the branches that count.
CREATE MACRO chosen_counted(counts) AS chosen_place(branch, environment) AND ($branch IS NOT NULL OR counts);

-- The sums of each day in the period.
CREATE MACRO chosen_days() AS TABLE
    SELECT
        date, sum(passed + failed) AS executions, sum(passed) AS passes, sum(flaky_runs) AS flaky_runs,
        sum(retries) AS retries, sum(retry_ms) AS retry_ms, sum(first_attempt_failures) AS first_attempt_failures
    FROM chosen_launches() AS parts
    WHERE chosen_day(date)
        AND ($branch IS NOT NULL OR COALESCE(parts.branch, '') IN (SELECT COALESCE(branch, '') FROM branches WHERE counted))
    GROUP BY date;

-- The cases' owners, where figures are by owner or of one. Otherwise it has no rows, and `owner` is NULL below.
CREATE MACRO chosen_owners(by_owner) AS TABLE
    SELECT case_id AS owned_id, owner FROM cases_by_owner WHERE has_owners(by_owner);

CREATE MACRO has_owners(by_owner) AS ($owner IS NOT NULL OR by_owner) AND ($owner IS NULL OR owner = $owner);

-- The launches of the period, for each environment and owner.
CREATE MACRO period_launches(by_owner) AS TABLE
    SELECT launch_id, launch_time, owner
    FROM known_launches
    JOIN (
        SELECT launch_id AS ran_id, environment AS ran_environment, CAST(NULL AS TEXT) AS owner
        FROM known_launches
        WHERE $label IS NULL AND $owner IS NULL AND NOT by_owner
        UNION ALL
        SELECT launch_id AS ran_id, environment AS ran_environment, owner
        FROM launch_owners
        WHERE $label IS NULL AND has_owners(by_owner)
        UNION ALL
        SELECT DISTINCT launch_id AS ran_id, environment AS ran_environment, owner
        FROM chosen_owners(by_owner)
        RIGHT JOIN aliased_attempts ON owned_id = case_id
        WHERE $label IS NOT NULL AND has_outcome(status) AND chosen_label(labels) AND ($owner IS NULL OR owner IS NOT NULL)
    ) AS ran ON launch_id = ran_id AND environment = ran_environment
    WHERE chosen_counted(counted) AND in_period(launch_time);

-- The failures of every owner and time.
CREATE MACRO chosen_failures() AS TABLE
    SELECT case_id, launch_id, launch_time, date, branch, on_main, blame, failed_job, reruns, retries, retry_ms, rerun_ms
    FROM blamed_failures f
    WHERE chosen_counted(counted) AND chosen_failure_label(f.case_id, f.launch_id, f.environment);

-- Those of the period, for each owner. `first_flake_at` is the time of the case's first flake, in any period.
CREATE MACRO period_failures(by_owner) AS TABLE
    SELECT *
    FROM chosen_owners(by_owner)
    RIGHT JOIN (
        SELECT *, min(CASE WHEN blame = 'flake' THEN launch_time END) OVER (PARTITION BY case_id) AS first_flake_at
        FROM chosen_failures()
    ) AS dated ON owned_id = case_id
    WHERE chosen_time(launch_time) AND chosen_day(date) AND ($owner IS NULL OR owner IS NOT NULL);

-- The fixes that were confirmed in the period, whether or not they held.
CREATE MACRO period_fixes() AS TABLE
    SELECT case_id, suite, name, confirmed_at, status FROM fix_claims c WHERE confirmed_at IS NOT NULL AND in_period(confirmed_at) AND chosen_verdict(c.case_id, 'flaky');

-- The first day of the `period` that holds a time. NULL stands for all.
CREATE MACRO period_of(moment) AS
    CASE WHEN $period <> 'all' THEN CAST(date_trunc(replace($period, 'all', 'day'), moment) AS DATE) END;
