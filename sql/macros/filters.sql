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

-- Whether the filters keep a run of this case. Only `label` reads attempts.
CREATE MACRO chosen_case(id) AS chosen_owner(id) AND (
    $branch IS NULL AND $environment IS NULL AND $since IS NULL AND $until IS NULL AND $label IS NULL
    OR $label IS NOT NULL AND id IN (
        SELECT case_id FROM aliased_attempts
        WHERE chosen_place(branch, environment) AND chosen_time(launch_time) AND chosen_label(labels)
    )
    OR $label IS NULL
        AND id IN (SELECT DISTINCT case_id FROM case_outcomes WHERE chosen_place(branch, environment) AND chosen_time(launch_time))
);

-- Whether a case's verdict holds where the filters look: a flaky or broken one must have failed there.
CREATE MACRO chosen_verdict(id, its_verdict) AS $branch IS NULL AND $environment IS NULL AND $label IS NULL
    OR its_verdict NOT IN ('flaky', 'broken')
    OR (
        $label IS NULL AND id IN (SELECT case_id FROM job_failures WHERE chosen_place(branch, environment))
        OR $label IS NOT NULL AND id IN (
            SELECT case_id FROM aliased_attempts WHERE is_failure(status) AND chosen_place(branch, environment) AND chosen_label(labels)
        )
    ) AND ($environment IS NULL OR its_verdict = 'flaky'
        OR id IN (SELECT case_id FROM case_environments WHERE environment = $environment AND verdict = 'broken'));

CREATE MACRO run_key(its_case, its_launch, its_environment) AS concat(its_case, its_launch, chr(31), its_environment);

-- Whether `label` keeps a run in which an attempt failed.
CREATE MACRO chosen_failure_label(its_case, its_launch, its_environment) AS
    $label IS NULL OR run_key(its_case, its_launch, its_environment) IN (
        SELECT run_key(case_id, launch_id, environment) FROM aliased_attempts WHERE is_failure(status) AND chosen_label(labels)
    );

-- Whether the filters keep a row of `defects`. Those on launches test the one that opened it.
CREATE MACRO chosen_defect() AS chosen_kind(defects.case_id) AND chosen_time(opened_at) AND (
    $branch IS NULL AND $environment IS NULL
    OR opened_launch_id IN (SELECT launch_id FROM launch_totals WHERE chosen_place(branch, environment))
);

-- The active cases as they are now, whatever `since` and `until`. A verdict that does not hold here is NULL.
CREATE MACRO chosen_cases() AS TABLE
    SELECT a.case_id, flagged, executions, flaky_runs, CASE WHEN elsewhere IS NULL THEN verdict END AS verdict, open_flake AND elsewhere IS NULL AS open_flake
    FROM active_cases a
    LEFT JOIN (SELECT case_id AS elsewhere FROM case_verdicts v WHERE NOT chosen_verdict(v.case_id, verdict)) AS others ON a.case_id = elsewhere
    WHERE chosen_kind(a.case_id) AND (
        $branch IS NULL AND $environment IS NULL
        OR a.case_id IN (SELECT DISTINCT case_id FROM case_outcomes WHERE chosen_place(branch, environment))
    );
