-- Flagged cases that have not run for a long time. Nothing will clear them, so archive them.
--
-- @param days integer = 30 -- unseen for this many days before the project's newest launch
-- @filters
SELECT
    case_id, suite, name, flaky_score, last_seen_at,
    day_number(newest_launch_at) - day_number(last_seen_at) AS days_unseen, verdict
FROM case_scores
LEFT JOIN (SELECT case_id AS judged_id, verdict FROM case_verdicts) ON case_scores.case_id = judged_id
CROSS JOIN (SELECT newest_launch_at FROM present)
WHERE flagged AND day_number(newest_launch_at) - day_number(last_seen_at) >= $days AND chosen_case(case_scores.case_id)
ORDER BY last_seen_at, suite, name
