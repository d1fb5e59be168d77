-- One row per claim that a case is fixed, with the `start` of the runs that have the fix. A claim has
-- been `replaced_at` the case's newest run when the next was made.
WITH claims AS (
    SELECT
        COALESCE(case_aliases.case_id, triage.case_id) AS case_id,
        record_id, recorded_at AS claimed_at, author, note, detail AS fix_commit, launch_time AS newest_run_at,
        lead(COALESCE(launch_time, recorded_at))
            OVER (PARTITION BY COALESCE(case_aliases.case_id, triage.case_id) ORDER BY sequence) AS replaced_at
    FROM triage
    LEFT JOIN case_aliases ON triage.case_id = case_aliases.old_case_id
    WHERE action = 'fixed'
)
SELECT
    case_id, record_id, claimed_at, author, note, fix_commit, replaced_at,
    min(CASE WHEN fix_commit IS NULL THEN CAST(newest_run_at AS BIGINT) + 1 ELSE CAST(launch_time AS BIGINT) END) AS start
FROM claims
LEFT JOIN (SELECT commit_sha, launch_time FROM launch_index WHERE on_main) ON is_same_commit(fix_commit, commit_sha)
GROUP BY case_id, record_id, claimed_at, author, note, fix_commit, replaced_at
