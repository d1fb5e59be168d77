-- Gone cases whose place a new case took, each with the command that carries its history over. The
-- new case has the old one's suite or name, and first ran on a main branch within three launches of its last.
--
-- @param case_id text IN known_cases.case_id = null -- only pairs with this case, old or new
-- @filters
WITH numbered AS (
    SELECT launch_id, environment, CAST(dense_rank() OVER (ORDER BY launch_time) AS BIGINT) AS turn FROM main_launches
),

spans AS (
    SELECT case_id, min(turn) AS first_turn, max(turn) AS last_turn
    FROM aliased_attempts a
    JOIN numbered n ON a.launch_id = n.launch_id AND a.environment = n.environment
    GROUP BY case_id
),

-- A case meets others at its end if it is gone, and otherwise at the turns before its start.
ends AS (
    SELECT
        v.case_id, suite, name, gone,
        unnest(CASE WHEN gone THEN [last_turn] ELSE generate_series(first_turn - 3, first_turn - 1) END) AS turn
    FROM case_verdicts v
    JOIN spans s ON v.case_id = s.case_id
),

pairs AS (
    SELECT
        old.case_id AS old_case_id, old.suite AS old_suite, old.name AS old_name, new.case_id, new.suite, new.name,
        levenshtein(concat(old.suite, old.name), concat(new.suite, new.name)) AS distance
    FROM ends old
    JOIN ends new ON old.turn = new.turn AND (old.suite = new.suite OR old.name = new.name)
    WHERE old.gone AND NOT new.gone
),

-- Where several were renamed at once, each takes the nearest name.
ranked AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY old_case_id ORDER BY distance, case_id) AS for_old,
        row_number() OVER (PARTITION BY case_id ORDER BY distance, old_case_id) AS for_new
    FROM pairs
)

SELECT
    old_case_id, old_suite, old_name, case_id, suite, name,
    concat('flakehouse case alias ', old_case_id, ' ', case_id) AS command
FROM ranked
WHERE for_old = 1 AND for_new = 1 AND ($case_id IS NULL OR $case_id IN (old_case_id, case_id))
    AND chosen_case(ranked.case_id)
ORDER BY old_suite, old_name
