-- The launches that bear on a case's verdict, newest first, with what each showed.
--
-- @param case_id text IN known_cases.case_id -- the case
-- @param limit integer = 100 -- the most launches to return
SELECT launch_id, launch_time, environment, commit_sha, branch, evidence, verdict, url
FROM verdict_history
WHERE case_id = $case_id AND evidence IS NOT NULL
ORDER BY launch_time DESC, launch_id DESC, environment DESC
LIMIT $limit
