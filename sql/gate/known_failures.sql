-- The ways in which the gated cases have failed before, as a flake or on a broken main.
--
-- Shapes repeat, and taking one apart is slow.
WITH shapes AS (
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
)

-- A way of failing, with a row for each of its numbers. One that never varied belongs to it. A
-- single longer streak was a regression, and vouches for no flake.
SELECT
    case_id, job, vouches_for, words, site, slot,
    min(split_part(numbers, ' ', slot)) AS least_number,
    max(split_part(numbers, ' ', slot)) AS greatest_number,
    repeat_chance(count(*), count(DISTINCT episode)) AS repeats,
    min(broken_since_commit) AS broken_since_commit
FROM vouching
GROUP BY case_id, job, vouches_for, words, site, slot
HAVING vouches_for = 'already_broken' OR bool_or(brief) OR min(episode) <> max(episode)
