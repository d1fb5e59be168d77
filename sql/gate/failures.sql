-- One row is a case that failed in the launch being gated, with the `blame` for it, or one that
-- passed only on retry and is no known flake. `gate` supplies that launch as `gated`, with its `reported_attempts` and
-- `reported_signatures`, and the history, `past_signatures` and `case_notes` of the cases that failed an attempt.
WITH standing AS (
    SELECT *
    FROM (
        SELECT
            *,
            row_number() OVER (
                PARTITION BY case_id, job
                ORDER BY counts DESC, speaks DESC, level DESC, on_main DESC, flake_chance DESC NULLS LAST, environment
            ) AS precedence
        FROM gate_history
        WHERE age = 1
    )
    WHERE precedence = 1
),

-- Shapes repeat, and taking one apart is slow.
shapes AS (
    SELECT case_id, shape, words, numbers, unnest(generate_series(1, length(words) - length(replace(words, '#', '')) + 1)) AS slot
    FROM (SELECT *, only_words(shape) AS words, only_numbers(shape) AS numbers FROM (SELECT DISTINCT case_id, shape FROM past_signatures))
),

-- One side branch may have brought the flake that it shows, and be unmerged. It takes main, or two of them.
vouching AS (
    SELECT h.case_id, job, vouches_for, episode, brief, broken_since_commit, words, site, numbers, slot
    FROM gate_history h
    JOIN past_signatures s ON h.case_id = s.case_id AND h.launch_id = s.launch_id AND h.environment = s.environment
    JOIN shapes ON s.case_id = shapes.case_id AND s.shape = shapes.shape
    WHERE vouches_for IS NOT NULL
    QUALIFY on_main OR min(witness) OVER (PARTITION BY h.case_id, job, words, site) <> max(witness) OVER (PARTITION BY h.case_id, job, words, site)
),

-- A way of failing, with a row for each of its numbers. One that never varied belongs to it. A
-- single longer streak was a regression, and vouches for no flake.
ways AS (
    SELECT
        case_id, job, vouches_for, words, site, slot,
        min(split_part(numbers, ' ', slot)) AS least_number,
        max(split_part(numbers, ' ', slot)) AS greatest_number,
        repeat_chance(count(*), count(DISTINCT episode)) AS repeats,
        min(broken_since_commit) AS broken_since_commit
    FROM vouching
    GROUP BY case_id, job, vouches_for, words, site, slot
    HAVING vouches_for = 'already_broken' OR bool_or(brief) OR min(episode) <> max(episode)
),

-- An attempt whose message was dropped says nothing, if another has one.
attempts AS (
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
        LEFT JOIN ways w ON a.case_id = w.case_id AND a.job = w.job
    ) a
    GROUP BY a.case_id, a.job, a.run_attempt, a.attempt, a.signature, a.message
),

messages AS (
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
),

-- A run whose first attempt passed stands for that attempt, as attempt 0, since its true numbers are lost.
past AS (
    SELECT case_id, launch_id, launch_time, environment, branch, run_attempt, attempt, status = 'passed' AS passed
    FROM notable_attempts
    UNION ALL
    SELECT case_id, launch_id, launch_time, environment, branch, CAST(1 AS INT) AS run_attempt, CAST(0 AS INT) AS attempt, true
    FROM case_outcomes
    WHERE outcome IS NOT NULL AND NOT first_attempt_failed
),

on_branch AS (
    SELECT
        past.case_id, job, past.launch_id, run_attempt, attempt, min(launch_time) AS launch_time, bool_and(passed) AS passed,
        bool_or(past.launch_id = gated.launch_id) AS in_launch, bool_or(run_attempt >= job_run) AS from_job_run
    FROM gated CROSS JOIN gated_cases
    JOIN past ON gated_cases.case_id = past.case_id AND job = environment
    WHERE (branch = job_branch OR is_main(branch, $main_branches) AND is_main(job_branch, $main_branches))
        AND (precedes_gated(launch_time, past.launch_id) OR past.launch_id = gated.launch_id)
    GROUP BY past.case_id, job, past.launch_id, run_attempt, attempt
),

-- The attempts that have failed on this branch since the case last passed there, earlier runs of this
-- launch's job included. Where the gated run has a pass, that may be the launch's attempt 0.
unanswered AS (
    SELECT case_id, job, count(*) AS failures
    FROM (
        SELECT
            case_id, job,
            bool_or(passed) OVER (
                PARTITION BY case_id, job ORDER BY launch_time DESC, launch_id DESC, run_attempt DESC, attempt DESC
            ) AS answered
        FROM (SELECT *, bool_or(in_launch AND from_job_run AND passed) OVER (PARTITION BY case_id, job) AS own_pass FROM on_branch)
        WHERE NOT (in_launch AND (from_job_run OR attempt = 0 AND own_pass))
    )
    WHERE NOT answered
    GROUP BY case_id, job
),

outputs AS (
    SELECT case_id, environment, last_value(output ORDER BY attempt, output) AS output
    FROM reported_attempts
    WHERE output IS NOT NULL AND $keep_output
    GROUP BY case_id, environment
),

weighed AS (
    SELECT
        r.case_id, r.environment, r.suite, r.name, r.flaky_run, m.seen_before, m.signature, m.message, m.broken_since_commit, o.output,
        s.reason, s.flake_chance, s.known_elsewhere, n.owners, n.muted_by, n.muted_until, n.mute_note,
        CASE WHEN s.counts THEN s.level ELSE unproven() END AS level,
        m.as_main, gated.lacks_main, gated.excuses_flake, gated.excuses_already_broken, gated.excuses_new_flake,
        is_main(r.branch, $main_branches) AS on_main,
        (m.broken_since_commit = r.commit_sha) IS TRUE AS broke_main,
        r.retries + 1 + COALESCE(u.failures, 0) AS in_a_row,
        GREATEST(m.repeats, s.flake_chance) AS repeats
    FROM gated
    CROSS JOIN reported_runs r
    JOIN messages m ON r.case_id = m.case_id AND r.environment = m.job
    LEFT JOIN standing s ON r.case_id = s.case_id AND r.environment = s.job
    LEFT JOIN unanswered u ON r.case_id = u.case_id AND r.environment = u.job
    LEFT JOIN outputs o ON r.case_id = o.case_id AND r.environment = o.environment
    LEFT JOIN case_notes n ON r.case_id = n.case_id
    WHERE r.outcome = 'fail' OR r.flaky_run AND NOT m.has_flaked
),

-- Failures in a row are believable while the flake, once it has failed, gives as many once in 100 times.
blamed AS (
    SELECT
        *,
        CASE
            WHEN flaky_run THEN 'this_change'
            WHEN level = flaky() AND seen_before AND in_a_row < context_runs() AND power(repeats, in_a_row - 1) >= 0.01 THEN 'flake'
            WHEN as_main AND NOT broke_main THEN 'already_broken'
            ELSE 'this_change'
        END AS blame
    FROM weighed
)

SELECT
    case_id, suite, name,
    verdict_name(level) AS verdict,
    seen_before,
    CASE
        WHEN muted_until IS NOT NULL THEN true
        WHEN flaky_run THEN excuses_new_flake
        ELSE blame = 'flake' AND excuses_flake OR blame = 'already_broken' AND excuses_already_broken AND NOT on_main
    END AS excused,
    concat(
        CASE WHEN muted_until IS NOT NULL THEN concat(
            'Muted by ', muted_by, ' until ', to_char(muted_until, '%F %R UTC'), ': ' || rtrim(mute_note, '.'), '. ')
        END,
        CASE
            WHEN flaky_run AND known_elsewhere THEN 'Passed only on retry, and has not flaked before, outside this change.'
            WHEN flaky_run THEN 'Is new, and passed only on retry.'
            WHEN reason IS NULL THEN 'Has no earlier runs.'
            WHEN blame = 'already_broken' THEN concat(
                'Fails the same way on a main branch', ', since commit ' || short_commit(broken_since_commit), '.',
                CASE WHEN on_main AND excuses_already_broken THEN ' That excuses only side branches.' END)
            WHEN blame = 'flake' THEN reason
            WHEN level = flaky() AND seen_before THEN concat(
                'Is flaky, but has failed ', in_a_row, ' attempts in a row on this branch: too many for its rate.')
            WHEN level = flaky() THEN 'Is flaky, but has not flaked in this way before, on main or on two other branches.'
            WHEN level = broken() AND NOT broke_main THEN 'Is broken on a main branch, but with another message.'
            ELSE reason
        END,
        CASE WHEN lacks_main THEN no_main_notice($main_branch_list) END
    ) AS reason,
    signature,
    blame,
    message,
    CASE WHEN blame = 'already_broken' THEN broken_since_commit END AS broken_since_commit,
    flaky_run AS new_flake,
    flake_chance,
    output,
    owners,
    muted_by,
    muted_until,
    environment
FROM blamed
