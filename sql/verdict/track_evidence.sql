-- One row is a case run, with what it proves by itself.
--
-- A run of an outdated commit is proof for that commit only. For all else it repeats the result
-- before it, so that it neither ends nor extends a streak. `head` is the commit that main is at.
WITH runs AS (
    SELECT
        case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, source, url,
        on_main, run, place,
        outcome IS NOT NULL AS executed,
        outcome IS NOT NULL AND outdated AS outdated,
        track_kind(on_main, outcome IS NOT NULL) AS kind,
        NULLIF(commit_sha, '') AS revision,
        (outcome = 'pass') IS TRUE AS passed,
        -- A failure in an incident is not the case's own.
        (outcome = 'fail') IS TRUE AND NOT incident AS failed,
        flaky_run IS TRUE AND NOT incident AS retried
    FROM track_runs
),

neighbours AS (
    SELECT
        *,
        last_value(CASE WHEN NOT outdated THEN passed END) IGNORE NULLS OVER earlier AS passed_before,
        last_value(CASE WHEN NOT outdated THEN COALESCE(revision, '') END) IGNORE NULLS OVER earlier AS revision_before,
        last_value(CASE WHEN failed THEN COALESCE(revision, '') END) IGNORE NULLS OVER context AS failed_revision,
        last_value(CASE WHEN failed THEN launch_id END) IGNORE NULLS OVER context AS failed_launch_id,
        -- This is read only once that failure has happened, so no verdict sees the future.
        first_value(CASE WHEN failed THEN COALESCE(revision, '') END) IGNORE NULLS OVER ahead AS failing_revision
    FROM runs
    WINDOW
        earlier AS (PARTITION BY case_id, environment, kind ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
        context AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE context_runs() PRECEDING),
        ahead AS (PARTITION BY case_id, environment, kind ORDER BY place RANGE BETWEEN CURRENT ROW AND context_runs() FOLLOWING)
),

-- A pass and a failure on one commit contradict each other, in either order. The second is marked.
contradictions AS (
    SELECT
        *,
        (passed AND revision = failed_revision AND NOT (passed_before AND (revision = revision_before) IS TRUE)) IS TRUE
            AS passed_after_failing,
        (failed AND revision = last_value(CASE WHEN passed AND revision = failing_revision THEN revision END) IGNORE NULLS OVER (
            PARTITION BY case_id, environment, kind ORDER BY place RANGE context_runs() PRECEDING
        )) IS TRUE AS failed_after_passing
    FROM neighbours
)

SELECT
    * EXCLUDE (failed_revision, failing_revision, failed_launch_id, passed, outdated),
    outdated AND passed_before IS NOT FALSE OR passed AND NOT outdated AS passed,
    CASE WHEN outdated THEN NULLIF(revision_before, '') ELSE revision END AS head,
    retried OR passed_after_failing OR failed_after_passing AS proof,
    -- On a side branch a failure alone is work in progress.
    failed AND on_main AND NOT outdated AS main_failure,
    retried OR failed AND on_main AS attempt_failed,
    CASE WHEN passed_after_failing AND NOT retried THEN failed_launch_id ELSE launch_id END AS failure_launch_id
FROM contradictions
