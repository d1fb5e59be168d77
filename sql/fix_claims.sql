-- One row per claim that a case is fixed, with whether its runs on a main branch bear that out. One that a
-- later claim has `replaced` stays as it then was. `sql/fixes/claim_runs.sql` has the test.
--
-- `flaking` has, for a case that is flaky now, the last launch but one in which it failed on main, or was tried again elsewhere.
WITH flaking AS (
    SELECT case_id AS flaking_id, max(CASE WHEN age = 2 THEN launch_time END) AS flaked_twice_since
    FROM (
        SELECT case_id, launch_time, dense_rank() OVER (PARTITION BY case_id ORDER BY launch_time DESC) AS age
        FROM job_failures f
        LEFT ANTI JOIN incidents i ON f.launch_id = i.launch_id AND f.environment = i.environment
        WHERE is_counted(branch) AND (is_main(branch, $main_branches) OR NOT failed OR next_job_ms IS NOT NULL)
            AND case_id IN (SELECT case_id FROM deciding_tracks WHERE verdict = 'flaky' AND case_id IN (SELECT claimed_id FROM claimed_cases()))
    )
    GROUP BY case_id
),
-- No confirmed fix may hide a verdict that rests on later failures.
claims AS (
    SELECT
        *, COALESCE(relapsed_at, CASE WHEN flaked_twice_since > proven_at AND replaced_at IS NULL THEN flaked_twice_since END) AS back_at
    FROM claim_totals
    LEFT JOIN flaking ON case_id = flaking_id
),
judged AS (
    SELECT
        *,
        CASE
            WHEN failed_at <= COALESCE(proven_at, failed_at) OR is_soon_back THEN 'refuted'
            WHEN back_at IS NOT NULL THEN 'relapsed'
            WHEN proven_at IS NOT NULL THEN 'confirmed'
            ELSE 'watching'
        END AS status
    FROM claims
)
SELECT
    judged.case_id, suite, name, status,
    CASE
        WHEN status = 'refuted' THEN concat('Failed again after the fix, first in launch ', failed_launch_id, '.')
        WHEN status = 'relapsed' THEN concat(
            'Was confirmed on ', CAST(proven_at AS DATE), ', but by ', CAST(back_at AS DATE), ' the flake was back.')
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
    CASE status WHEN 'refuted' THEN failed_at WHEN 'relapsed' THEN back_at WHEN 'confirmed' THEN proven_at END AS decided_at,
    fix_commit AS commit_sha, claimed_at, author, note, record_id,
    CASE WHEN proven_at < failed_at OR failed_at IS NULL THEN proven_at END AS confirmed_at,
    replaced_at IS NOT NULL AS replaced
FROM judged
JOIN case_paths ON judged.case_id = case_paths.case_id
