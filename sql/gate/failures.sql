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

outputs AS (
    SELECT case_id, environment, last_value(output ORDER BY attempt, output) AS output
    FROM reported_attempts
    WHERE output IS NOT NULL AND $keep_output
    GROUP BY case_id, environment
),

weighed AS (
    SELECT
        r.case_id, r.environment, r.suite, r.name, r.flaky_run, m.seen_before, m.signature, m.message, m.broken_since_commit, o.output,
        s.reason, s.failures, s.flake_chance, s.known_elsewhere, n.owners, n.muted_by, n.muted_until, n.mute_note,
        CASE WHEN s.counts THEN s.level ELSE unproven() END AS level,
        m.as_main, gated.lacks_main, gated.excuses_flake, gated.excuses_already_broken, gated.excuses_new_flake,
        is_main(r.branch, $main_branches) AS on_main,
        (m.broken_since_commit = r.commit_sha) IS TRUE AS broke_main,
        r.retries + 1 + COALESCE(u.failures, 0) AS in_a_row,
        GREATEST(m.repeats, s.flake_chance) AS repeats
    FROM gated
    CROSS JOIN reported_runs r
    JOIN compared_failures m ON r.case_id = m.case_id AND r.environment = m.job
    LEFT JOIN standing s ON r.case_id = s.case_id AND r.environment = s.job
    LEFT JOIN failures_in_a_row u ON r.case_id = u.case_id AND r.environment = u.job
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
            ELSE CASE WHEN level = stable() AND failures = 0 THEN 'Was stable before this launch.' ELSE reason END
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
