-- One row per flake whose usual message is uncommon enough to tell that others with it share its cause.
WITH usual AS (
    SELECT case_id, signature, bool_or(is_timeout(status, summary)) AS timed_out
    FROM last_failures
    WHERE verdict = 'flaky' AND summary IS NOT NULL
    GROUP BY case_id, signature
    QUALIFY 2 * count(*) > sum(count(*)) OVER (PARTITION BY case_id)
),

-- What is left without the words that any runner and assertion library writes.
worded AS (
    SELECT
        usual.case_id, suite, signature,
        regexp_replace(
            signature,
            '(?ix) <path> | [\w.$]*(?:error|exception|failure)s?\b | \b(?:assert|expect|fail|equal|strict|deep|tobe|toequal|tohave|tostrict)\w*
            | \b(?: received | actual | value | true | false | null | none | nil | undefined | object | test | case | left | right
                | should | was | were | but | and | got | want | not | did | does | the | that | with | for | have | has | been | raise
                | exit | code | status | process | panic | unknown | called | times? | length | found | result )(?:s|d|ed|ked)?\b',
            '', 'g'
        ) AS words
    FROM usual
    JOIN case_paths p ON usual.case_id = p.case_id
    WHERE NOT timed_out
)

-- A message that many flakes all over the project have is a kind of failure, and no cause.
SELECT case_id, signature
FROM (
    SELECT *, count(*) OVER alike AS cases, min(suite) OVER alike = max(suite) OVER alike AS in_one_suite
    FROM worded
    WHERE regexp_like(words, '\pL{3}\PL.*\pL{3}')
    WINDOW alike AS (PARTITION BY signature)
)
WHERE cases <= 10 OR in_one_suite AND suite <> ''
