-- One case's scores, and why it is or is not flagged.
--
-- @param case_id text IN known_cases.case_id -- the case's id
SELECT
    case_scores.* EXCLUDE (project, last_environment),
    CASE
        WHEN archived THEN 'It is archived, so it is not checked.'
        WHEN flagged AND NOT meets_rule(executions, LEAST(passes, failures), min_executions, threshold)
            THEN 'That was under earlier settings: the present ones do not flag it. Its next upload, or a recompute, checks it again.'
        WHEN flagged THEN concat(
            'It passed ', passes, ' and failed ', failures, ' of its last ', executions,
            ' executions. The rarer outcome is ', round(flaky_score * 100, 1), '% of them, and the threshold is ',
            threshold, '%.')
        WHEN executions < min_executions THEN concat(
            'It has ', executions, ' executions in its window, and needs ', min_executions, ' to be judged.')
        WHEN failures = 0 AND flaky_runs > 0 THEN concat(
            'It passed all of its last ', executions, ' executions, but ', flaky_runs,
            ' only on retry. The rule counts those as passes.')
        WHEN failures = 0 THEN concat('It passed all of its last ', executions, ' executions.')
        WHEN passes = 0 THEN concat('It failed all of its last ', executions, ' executions: that is broken, not flaky.')
        WHEN flaky_score < threshold / 100.0 THEN concat(
            'It passed ', passes, ' and failed ', failures, ' of its last ', executions,
            ' executions. The rarer outcome is ', floor(flaky_score * 1000 + 1e-9) / 10, '% of them, under the threshold of ',
            threshold, '%.')
        ELSE 'It has not been checked since it was restored or the settings changed. Its next upload checks it.'
    END AS why
FROM case_scores
CROSS JOIN (SELECT threshold, min_executions FROM settings)
WHERE case_id = $case_id
