-- One row per case and job that failed an attempt in the gated launch, with whether it failed so before.
--
-- An attempt whose message was dropped says nothing, if another has one.
WITH attempts AS (
    SELECT case_id, environment AS job, run_attempt, attempt, signature, message, site,
        only_words(shape) AS words, only_numbers(shape) AS numbers
    FROM (SELECT *, count(summary) OVER (PARTITION BY case_id, environment) AS messages FROM reported_signatures)
    WHERE summary IS NOT NULL OR messages = 0
),

compared AS (
    SELECT
        a.case_id, a.job, a.run_attempt, a.attempt, a.signature, a.message,
        COALESCE(bool_and(same) FILTER (WHERE vouches_for = 'flake'), false) AS as_flake,
        COALESCE(bool_and(same) FILTER (WHERE vouches_for = 'already_broken'), false) AS as_main,
        COALESCE(bool_or(has_flaked), false) AS has_flaked,
        min(repeats) FILTER (WHERE vouches_for = 'flake') AS repeats,
        min(broken_since_commit) FILTER (WHERE vouches_for = 'already_broken') AS broken_since_commit
    FROM (
        SELECT
            a.*, w.vouches_for = 'flake' AS has_flaked, w.repeats, w.broken_since_commit,
            CASE WHEN a.words = w.words AND (a.site = w.site) IS NOT FALSE THEN w.vouches_for END AS vouches_for,
            least_number <> greatest_number OR contains(least_number, '#')
                OR least_number = split_part(a.numbers, ' ', slot) AS same
        FROM attempts a
        LEFT JOIN known_failures w ON a.case_id = w.case_id AND a.job = w.job
    ) a
    GROUP BY a.case_id, a.job, a.run_attempt, a.attempt, a.signature, a.message
)

SELECT
    case_id, job,
    bool_and(as_flake) AS seen_before,
    bool_and(as_main) AS as_main,
    bool_or(has_flaked) AS has_flaked,
    min(repeats) AS repeats,
    min(broken_since_commit) AS broken_since_commit,
    first_value(signature ORDER BY as_flake OR as_main, run_attempt DESC, attempt DESC) AS signature,
    first_value(message ORDER BY as_flake OR as_main, run_attempt DESC, attempt DESC) AS message
FROM compared
GROUP BY case_id, job
