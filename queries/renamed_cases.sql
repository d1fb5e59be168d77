-- Gone cases whose place a new case took, each with the command that carries its history over. The
-- new case has the old one's suite or name, and first ran on a main branch within three launches of its last.
--
-- @param case_id text IN known_cases.case_id = null -- only pairs with this case, old or new
-- @filters
WITH turns AS (
    SELECT launch_time, CAST(row_number() OVER (ORDER BY launch_time) AS BIGINT) AS edge
    FROM (SELECT DISTINCT launch_time FROM main_launches)
),

-- A case meets others at its end if it is gone, and otherwise at the turns before its start.
ends AS (
    SELECT
        v.case_id, suite, name, gone, edge,
        unnest(CASE WHEN gone THEN [edge] ELSE generate_series(edge - 3, edge - 1) END) AS turn
    FROM case_verdicts v
    JOIN (
        SELECT case_id, min(launch_time) AS first_at, max(launch_time) AS last_at FROM case_outcomes WHERE on_main GROUP BY case_id
    ) s ON v.case_id = s.case_id
    JOIN turns ON launch_time = CASE WHEN gone THEN last_at ELSE first_at END
),

-- Where several were renamed at once, each takes the nearest name. Only the cases asked for, and
-- then their choices, are compared with all others.
choices AS (
    SELECT
        asked_id, min(asked_suite) AS asked_suite, min(asked_name) AS asked_name, bool_or(asked_gone) AS asked_gone,
        first_value(case_id ORDER BY distance, case_id) AS choice_id, first_value(suite ORDER BY distance, case_id) AS choice_suite,
        first_value(name ORDER BY distance, case_id) AS choice_name, first_value(edge ORDER BY distance, case_id) AS choice_edge
    FROM (
        SELECT
            a.case_id AS asked_id, a.suite AS asked_suite, a.name AS asked_name, a.gone AS asked_gone,
            b.case_id, b.suite, b.name, b.edge, levenshtein(concat(a.suite, a.name), concat(b.suite, b.name)) AS distance
        FROM ends a
        JOIN ends b ON a.turn = b.turn AND a.gone = (NOT b.gone) AND (a.suite = b.suite OR a.name = b.name)
        WHERE CASE WHEN $case_id IS NULL THEN a.gone ELSE a.case_id = $case_id END
    )
    GROUP BY asked_id
),

mutual AS (
    SELECT asked_id, asked_suite, asked_name, asked_gone, choice_id, choice_suite, choice_name
    FROM (
        SELECT *, unnest(CASE WHEN asked_gone THEN generate_series(choice_edge - 3, choice_edge - 1) ELSE [choice_edge] END) AS choice_turn
        FROM choices
    )
    JOIN ends ON choice_turn = turn AND asked_gone = gone AND (choice_suite = suite OR choice_name = name)
    GROUP BY asked_id, asked_suite, asked_name, asked_gone, choice_id, choice_suite, choice_name
    HAVING first_value(case_id ORDER BY levenshtein(concat(choice_suite, choice_name), concat(suite, name)), case_id) = asked_id
),

pairs AS (
    SELECT
        CASE WHEN asked_gone THEN asked_id ELSE choice_id END AS old_case_id,
        CASE WHEN asked_gone THEN asked_suite ELSE choice_suite END AS old_suite,
        CASE WHEN asked_gone THEN asked_name ELSE choice_name END AS old_name,
        CASE WHEN asked_gone THEN choice_id ELSE asked_id END AS case_id,
        CASE WHEN asked_gone THEN choice_suite ELSE asked_suite END AS suite,
        CASE WHEN asked_gone THEN choice_name ELSE asked_name END AS name
    FROM mutual
)

SELECT *, concat('flakehouse case alias ', old_case_id, ' ', case_id) AS command
FROM pairs
WHERE chosen_case(pairs.case_id)
ORDER BY old_suite, old_name
