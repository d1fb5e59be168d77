-- The verdict's constants and shared formulas. docs/verdicts.md says how they were chosen.

-- What one run shows is decided by this many runs before it. It is also the results that `stable`
-- needs, and the length from which a streak is a regression whatever came before.
CREATE MACRO context_runs() AS 10;

-- The two nested frames inside the verdict's window, as the runs before the present one.
CREATE MACRO recent_preceding() AS 24;
CREATE MACRO middle_preceding() AS 49;

-- A proof makes a case flaky by itself for this many runs.
CREATE MACRO fresh_runs() AS 5;

-- A flake clears after this many passes at most, and a failure after as many starts a new flaky period.
CREATE MACRO clearing_runs() AS 75;

-- A failure is blamed by what so many runs on main before it, and after it, show.
CREATE MACRO blame_runs() AS 100;

-- What tells apart a case's tracks in one environment.
CREATE MACRO track_kind(on_main, executed) AS 2 * CAST(on_main AS INT) + CAST(executed AS INT);

-- Where the tracks of a case disagree, the gravest verdict stands. `suspect` has just failed and
-- `unproven` has too few results; both read as `unknown`.
CREATE MACRO unproven() AS 0;
CREATE MACRO stable() AS 1;
CREATE MACRO suspect() AS 2;
CREATE MACRO flaky() AS 3;
CREATE MACRO broken() AS 4;

CREATE MACRO verdict_name(level) AS
    CASE level WHEN broken() THEN 'broken' WHEN flaky() THEN 'flaky' WHEN stable() THEN 'stable' ELSE 'unknown' END;

CREATE MACRO epoch_seconds(moment) AS CAST(moment AS BIGINT) / 1000000;

-- When a track stops counting if it does not run again: its environment may have been retired.
CREATE MACRO lapses_at(last_run_at, on_main) AS
    epoch_seconds(last_run_at) + 86400 * CASE WHEN on_main THEN 30 ELSE 7 END;

-- A launch with no branch counts as main.
CREATE MACRO is_main(branch, main_branches) AS branch IS NULL OR regexp_like(branch, main_branches);

-- A merge queue tests other branches' changes again, under a name of its own.
CREATE MACRO is_merge_queue(branch) AS
    regexp_like(branch, '^(gh-readonly-queue/|mergify/merge-queue/|trunk-(merge|temp)/|gtmq_|mq-(tmp|bot)-|(staging|trying)$)');

-- The chance that a failure is followed by another, from the failures in so many episodes.
CREATE MACRO repeat_chance(failures, episodes) AS (failures - episodes + 0.5) / (failures + 2);

-- Only a hash is shortened: the start of a name such as v4.4.0-7558-gabc tells no commit.
CREATE MACRO short_commit(sha) AS CASE WHEN ltrim(sha, '0123456789abcdef') = '' THEN left(sha, 10) ELSE sha END;

CREATE MACRO no_main_notice(main_branch_list) AS
    concat(' No launch is on a main branch (', main_branch_list, '), so a failure alone counts for nothing: set main_branches.');

-- Whether a run came before the launch being gated, which must not vouch for itself.
CREATE MACRO precedes_gated(run_time, run_launch_id) AS
    run_launch_id <> gated.launch_id
        AND (gated.stored_at IS NULL OR run_time < gated.stored_at OR run_time = gated.stored_at AND run_launch_id < gated.launch_id);

-- Either hash may be shortened.
CREATE MACRO is_same_commit(one, other) AS one = other
    OR regexp_like(LEAST(lower(one), lower(other)), '^[0-9a-f]{7,}$') AND one IS NOT NULL AND other IS NOT NULL
        AND starts_with(GREATEST(lower(one), lower(other)), LEAST(lower(one), lower(other)));
