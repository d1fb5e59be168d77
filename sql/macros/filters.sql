-- The filters that trends and lists share. A query takes them with the line `-- @filters`, or some
-- of them with `-- @filters owner label`.
--
-- @param branch text = null -- only this branch, where * matches any text
-- @param environment text = null -- only this environment
-- @param since timestamp = null -- only from this time on
-- @param until timestamp = null -- only before this time
-- @param owner text IN owner_names.owner = null -- only this owner's cases; none for those that have no owner
-- @param label text = null -- only runs with this label: KEY=VALUE, or KEY

CREATE MACRO matches_pattern(words, pattern) AS
    regexp_like(words, '^' || replace(regexp_replace(pattern, '[\\.+?()|\[\]{}^$]', '\$0', 'g'), '*', '.*') || '$');

CREATE MACRO chosen_time(moment) AS ($since IS NULL OR moment >= $since) AND ($until IS NULL OR moment < $until);

CREATE MACRO chosen_place(its_branch, its_environment) AS
    ($branch IS NULL OR matches_pattern(its_branch, $branch)) AND ($environment IS NULL OR its_environment = $environment);

CREATE MACRO chosen_owner(id) AS $owner IS NULL OR id IN (SELECT case_id FROM cases_by_owner WHERE owner = $owner);

CREATE MACRO label_value(labels, label) AS map_extract(labels, CAST(split_part(label, '=', 1) AS TEXT))[1];

CREATE MACRO chosen_label(its_labels) AS $label IS NULL OR label_value(its_labels, $label) IS NOT NULL
    AND (NOT contains($label, '=') OR label_value(its_labels, $label) = substr($label, strpos($label, '=') + 1));

-- Whether the filters keep a row of `case_runs` or of `attempts`.
CREATE MACRO chosen_run(id) AS
    chosen_place(branch, environment) AND chosen_time(launch_time) AND chosen_label(labels) AND chosen_owner(id);

-- Whether a case is the owner's, and has run with the label.
CREATE MACRO chosen_kind(id) AS
    chosen_owner(id) AND ($label IS NULL OR id IN (SELECT case_id FROM aliased_attempts WHERE chosen_label(labels)));

-- Whether the filters keep a run of this case. Only `owner` alone reads no attempts.
CREATE MACRO chosen_case(id) AS chosen_owner(id) AND (
    $branch IS NULL AND $environment IS NULL AND $since IS NULL AND $until IS NULL AND $label IS NULL
    OR id IN (
        SELECT case_id FROM aliased_attempts
        WHERE chosen_place(branch, environment) AND chosen_time(launch_time) AND chosen_label(labels)
    )
);

-- Whether the filters keep a row of `launches`, or of a table like it.
CREATE MACRO chosen_launch() AS chosen_place(branch, environment) AND chosen_time(launch_time) AND (
    $owner IS NULL AND $label IS NULL
    OR concat(launch_id, chr(31), environment) IN (
        SELECT concat(launch_id, chr(31), environment)
        FROM (SELECT DISTINCT launch_id, environment FROM aliased_attempts a WHERE chosen_label(labels) AND chosen_owner(a.case_id))
    )
);

-- Whether the filters keep a row of `defects`. Those on launches test the one that opened it.
CREATE MACRO chosen_defect() AS chosen_kind(defects.case_id) AND chosen_time(opened_at) AND (
    $branch IS NULL AND $environment IS NULL
    OR opened_launch_id IN (SELECT launch_id FROM launch_totals WHERE chosen_place(branch, environment))
);

CREATE MACRO day_number(moment) AS CAST(CAST(moment AS DATE) AS INTEGER);

-- Whether a time is in the period: from `since`, or else for `days`, up to `until` or else the present.
-- Later launches of branches that do not count are in it, and those dated in the future are not.
CREATE MACRO chosen_day(moment) AS
    ($until IS NOT NULL OR day_number(moment) <= (SELECT GREATEST(day_number(newest_launch_at), day_number(now()) + 1) FROM present))
    AND ($since IS NOT NULL OR day_number(moment) + $days > CASE
        WHEN $until IS NULL THEN (SELECT day_number(newest_launch_at) FROM present)
        ELSE day_number($until - INTERVAL '1 microsecond')
    END);

-- The sums of each day in the period. Without `branch`, they are of the branches that count.
-- Only `owner` and `label` read attempts.
CREATE MACRO chosen_days() AS TABLE
    SELECT
        date, sum(executions) AS executions, sum(passes) AS passes, sum(flaky_runs) AS flaky_runs,
        sum(retries) AS retries, sum(retry_ms) AS retry_ms, sum(first_attempt_failures) AS first_attempt_failures
    FROM (
        SELECT
            date, branch, passed + failed AS executions, passed AS passes, flaky_runs, retries, retry_ms,
            first_attempt_failures
        FROM launch_totals
        WHERE $owner IS NULL AND $label IS NULL AND chosen_place(branch, environment) AND chosen_time(launch_time)
        UNION ALL
        SELECT
            CAST(launch_time AS DATE) AS date, branch, count(outcome) AS executions,
            count(CASE WHEN outcome = 'pass' THEN 1 END) AS passes, count(CASE WHEN flaky_run THEN 1 END) AS flaky_runs,
            sum(retries) AS retries, sum(retry_ms) AS retry_ms,
            count(CASE WHEN first_attempt_failed THEN 1 END) AS first_attempt_failures
        FROM case_runs r
        WHERE ($owner IS NOT NULL OR $label IS NOT NULL) AND chosen_run(r.case_id)
        GROUP BY 1, 2
    ) AS parts
    WHERE chosen_day(date)
        AND ($branch IS NOT NULL OR COALESCE(parts.branch, '') IN (SELECT COALESCE(branch, '') FROM branches WHERE counted))
    GROUP BY date;

-- Each case that is not broken, with what its failures cost in the period, and its owners.
CREATE MACRO chosen_costs() AS TABLE
    SELECT
        v.case_id, v.suite, v.name, v.verdict, v.flake_chance, v.last_run_at, owners,
        s.critical IS TRUE AS critical, s.flagged IS TRUE AS flagged, (s.flaky_runs > 0) IS TRUE AS lately_retried,
        v.gone OR v.unmerged OR s.archived IS TRUE AS absent,
        COALESCE(c.rescued_runs, 0) AS rescued_runs,
        COALESCE(c.red_launches, 0) AS red_launches, COALESCE(c.pull_requests, 0) AS pull_requests,
        COALESCE(c.reruns, 0) AS reruns, COALESCE(c.retries, 0) AS retries,
        COALESCE(c.retry_ms, 0) AS retry_ms, COALESCE(c.rerun_ms, 0) AS rerun_ms,
        COALESCE(c.retry_ms + c.rerun_ms, 0) AS ci_ms
    FROM case_verdicts v
    LEFT JOIN case_scores s ON v.case_id = s.case_id
    LEFT JOIN owner_lists() o ON v.case_id = o.case_id
    LEFT JOIN (
        SELECT
            case_id,
            count(CASE WHEN rescued THEN 1 END) AS rescued_runs,
            count(CASE WHEN red_alone THEN 1 END) AS red_launches,
            count(DISTINCT CASE WHEN failed_job AND NOT on_main THEN branch END) AS pull_requests,
            sum(reruns) AS reruns, sum(retries) AS retries, sum(retry_ms) AS retry_ms, sum(rerun_ms) AS rerun_ms
        FROM failure_costs
        WHERE chosen_place(branch, environment) AND chosen_time(launch_time) AND chosen_day(launch_time)
        GROUP BY case_id
    ) c ON v.case_id = c.case_id
    WHERE v.verdict <> 'broken' AND chosen_kind(v.case_id)
        AND ($branch IS NULL AND $environment IS NULL OR c.case_id IS NOT NULL);
