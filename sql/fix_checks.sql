-- One row per case that someone has called fixed, with whether its runs on a main branch bear that out.
--
-- Were nothing fixed, all of f failures would fall among the n runs before the claim, and none among
-- the k after it, with the chance (n / (n + k))^f. The fix is confirmed once that is 1%. Each
-- environment has its own factor, so passes where the case never failed prove nothing.
WITH claims AS (
    SELECT
        COALESCE(case_aliases.case_id, triage.case_id) AS case_id,
        record_id, recorded_at AS claimed_at, author, note, detail AS fix_commit, launch_time AS newest_run_at
    FROM triage
    LEFT JOIN case_aliases ON triage.case_id = case_aliases.old_case_id
    WHERE action = 'fixed'
    QUALIFY row_number() OVER (PARTITION BY COALESCE(case_aliases.case_id, triage.case_id) ORDER BY sequence DESC) = 1
),
starts AS (
    SELECT
        case_id, record_id, claimed_at, author, note, fix_commit,
        min(CASE WHEN fix_commit IS NULL THEN CAST(newest_run_at AS BIGINT) + 1 ELSE CAST(launch_time AS BIGINT) END) AS start
    FROM claims
    LEFT JOIN main_launches ON is_same_commit(fix_commit, commit_sha)
    GROUP BY case_id, record_id, claimed_at, author, note, fix_commit
),
-- A later run of a commit from before the fix says nothing about the fix.
runs AS (
    SELECT
        r.case_id, r.environment, r.launch_time, r.launch_id, outcome = 'fail' OR flaky_run AS stumbled,
        (CAST(r.launch_time AS BIGINT) >= start) IS TRUE AS is_after
    FROM starts
    JOIN (SELECT * FROM case_outcomes WHERE case_id IN (SELECT case_id FROM claims)) r ON starts.case_id = r.case_id
    LEFT ANTI JOIN incidents ON r.launch_id = incidents.launch_id AND r.environment = incidents.environment
    WHERE outcome IS NOT NULL AND counted AND on_main
    QUALIFY (fix_commit IS NOT NULL AND r.commit_sha IS NOT NULL AND CAST(r.launch_time AS BIGINT) >= start
        AND min(CAST(r.launch_time AS BIGINT)) OVER (PARTITION BY r.case_id, r.commit_sha) < start) IS NOT TRUE
),
placed AS (
    SELECT
        *,
        count(*) OVER so_far AS place,
        count(*) OVER (PARTITION BY case_id, environment, is_after) - count(*) OVER so_far + 1 AS age,
        stumbled AND lag(stumbled) OVER so_far IS NOT TRUE AS relapses
    FROM runs
    WINDOW so_far AS (PARTITION BY case_id, environment, is_after ORDER BY launch_time, launch_id ROWS UNBOUNDED PRECEDING)
),
-- As in the verdict, the calm before the first failure counts only as far as the context.
rated AS (
    SELECT
        *,
        sum(CAST(stumbled AND NOT is_after AS BIGINT)) OVER here AS f,
        LEAST(
            sum(CAST(NOT is_after AS BIGINT)) OVER here,
            max(CASE WHEN stumbled AND NOT is_after THEN age END) OVER here + context_runs()
        ) AS n,
        sum(CAST(is_after AS BIGINT)) OVER here AS k
    FROM placed
    WHERE is_after OR age <= $verdict_window
    WINDOW here AS (PARTITION BY case_id, environment)
),
-- `surprise` is minus the logarithm of that chance, after each run.
weighed AS (
    SELECT
        *,
        sum(CASE WHEN is_after AND f > 0 THEN f * ln(1 + 1.0 / (n + place - 1)) ELSE 0 END) OVER (
            PARTITION BY case_id ORDER BY launch_time, launch_id, environment ROWS UNBOUNDED PRECEDING
        ) AS surprise
    FROM rated
),
totals AS (
    SELECT
        case_id,
        count(CASE WHEN NOT is_after AND f > 0 AND age <= n THEN 1 END) AS runs_before,
        count(CASE WHEN NOT is_after AND stumbled THEN 1 END) AS failures_before,
        count(CASE WHEN is_after AND (f > 0 OR stumbled) THEN 1 END) AS runs_after,
        count(CASE WHEN is_after AND stumbled THEN 1 END) AS failures_after,
        count(CASE WHEN is_after AND relapses AND place <= $verdict_window THEN 1 END) AS relapses,
        min(CASE WHEN surprise >= ln(100) THEN launch_time END) AS proven_at,
        min(CASE WHEN is_after AND stumbled THEN launch_time END) AS failed_at,
        first_value(launch_id ORDER BY is_after AND stumbled DESC, launch_time, launch_id) AS failed_launch_id,
        last_value(n + k ORDER BY f, environment) * (exp((ln(100) - max(surprise)) / NULLIF(max(f), 0)) - 1) AS to_go
    FROM weighed
    GROUP BY case_id
),
-- One stray failure undoes no confirmed fix, but a flake that is soon back does.
judged AS (
    SELECT
        starts.*,
        totals.* EXCLUDE (case_id),
        CASE
            WHEN failed_at <= COALESCE(proven_at, failed_at) OR relapses >= 3 THEN 'refuted'
            WHEN proven_at IS NOT NULL THEN 'confirmed'
            ELSE 'watching'
        END AS status,
        CAST(ceil(to_go) AS BIGINT) AS passes_to_go
    FROM starts
    LEFT JOIN totals ON starts.case_id = totals.case_id
)
SELECT
    judged.case_id, suite, name, status,
    CASE
        WHEN status = 'refuted' THEN concat('Failed again after the fix, first in launch ', failed_launch_id, '.')
        WHEN status = 'confirmed' THEN 'Has passed for longer than its former failures would allow, with 99% confidence.'
        WHEN start IS NULL THEN concat('No launch on a main branch has run commit ', short_commit(fix_commit), ' yet.')
        WHEN passes_to_go IS NULL THEN 'No earlier failure on a main branch is stored, so no number of passes can confirm it.'
        ELSE concat('Passes still needed for 99% confidence: ', passes_to_go, '.')
    END AS reason,
    COALESCE(runs_before, 0) AS runs_before, COALESCE(failures_before, 0) AS failures_before,
    per_execution(failures_before, runs_before) AS rate_before,
    COALESCE(runs_after, 0) AS runs_after, COALESCE(failures_after, 0) AS failures_after,
    per_execution(failures_after, runs_after) AS rate_after,
    CASE status WHEN 'watching' THEN passes_to_go WHEN 'confirmed' THEN 0 END AS passes_needed,
    CASE status WHEN 'refuted' THEN failed_at WHEN 'confirmed' THEN proven_at END AS decided_at,
    fix_commit AS commit_sha, claimed_at, author, note, record_id
FROM judged
JOIN case_paths ON judged.case_id = case_paths.case_id
