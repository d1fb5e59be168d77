-- One row is a failed attempt, with its message reduced in three steps. The `summary` has no source
-- or stack. The `shape` also masks what differs by nature: paths, ids, times and durations. The
-- `signature` masks every number. The `site` is what the cut parts say of where it failed.
WITH failures AS (
    SELECT
        case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, url,
        run_attempt, attempt, status, duration_ms, message,
        -- Python prints its stack before the error.
        regexp_replace(message, '\x1b\[[0-9;]*m|\r|Traceback \(most recent call last\):(?:\r?\n[ \t].*)*', '', 'g') AS plain
    FROM notable_attempts
    WHERE status IN ('failed', 'error', 'timeout', 'aborted')
),

-- Where pytest's listing has no summary above it, the error is in the lines marked E.
unlisted AS (
    SELECT
        *,
        regexp_replace(
            plain, '^(?:\w+ = .*|\s)*(?:@\w|(?:async )?def |>  |\S+:\d+: in )(?s:.*?)\n *E +(.*(?:\nE .*)*)(?s:.*?)(\nAlso failed: (?s:.*))?\z', '$1$2'
        ) AS error
    FROM failures
),

-- The rest is cut at the first line of a listing, a code frame or a stack. So is each further error of the attempt.
summaries AS (
    SELECT
        *,
        btrim(left(replace(regexp_replace(
            error,
            '(?x) \n (?:
                (?:\w+\ =\ .*\n\s*)* \s* (?: @\w | (?:async\ )?def\ \w+\( | >\ {3} )
                | \s* >?\ *\d+\ ?\|
                | \s+ at\  | at\ \S+[(:]
                | \s* (?: (?:\#\ )?\S+:\d+:\ ?in\  | File\ " | ❯\  | \#\d+\ / | \S+\.php:\d+ | goroutine\ \d+\ \[ )
                | \s* (?i: stack\ ?(?:back)?trace | call\ log ):
            ) (?s:.*?) (\nAlso\ failed:\  | \z)',
            '$1', 'g'
        ), chr(10) || 'Also failed: ', chr(10)), 2000), concat(' ', chr(9), chr(10))) AS summary
    FROM unlisted
),

without_paths AS (
    SELECT *, regexp_replace(summary, '(?:\w+:)?(?:[\w.~@:-]*[/\\])+[\w.~@%?=&-]+', '<path>', 'g') AS pathless
    FROM summaries
),

-- Some are known by their form, and some by the word before or the unit after them.
without_ids AS (
    SELECT
        *,
        regexp_replace(
            pathless,
            '(?ix) \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
            | \d{4}-\d\d-\d\d(?:[T\ ]\d\d:\d\d[\d:.]*)? | \d\d?:\d\d:\d\d[\d.]* | \b\d+(?:\.\d+){3}(?::\d+)?
            | ( \.[a-z]+: | <path>: | localhost: | \]: | thread\ ''[^'']*''\ \(
                | (?:\b(?:line|[pu]?id|port|seed|job|thread|worker|attempt)|_id)["'']?[\ =:("'']+ ) \d+(?::\d+)?\b
            | (?:\d+[hm])*\d+(?:[.,]\d+)* (\ ?' || duration_unit() || ')
            | \b(?: 0x[0-9a-f]+ | \d{10,} | [a-f]{7,} | (?:[a-f]+\d|\d+[a-f])[0-9a-f]* )\b',
            '$1#$2', 'g'
        ) AS masked
    FROM without_paths
),

shapes AS (
    SELECT
        *,
        COALESCE(NULLIF(regexp_replace(masked, '\s+', ' ', 'g'), ''), concat('(', status, ', no message)')) AS shape
    FROM without_ids
)

SELECT
    case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, url,
    run_attempt, attempt, status, duration_ms, message,
    left(without_numbers(shape), 300) AS signature,
    NULLIF(summary, '') AS summary,
    shape,
    -- The element that a browser waited for, the marked line of source, and the exception beneath.
    NULLIF(concat_ws(' | ',
        regexp_replace(
            regexp_match(plain, '(?i)call log:(?s:.*?)- ((?:waiting for|navigating to) .*)')[1], '(?:[\w-]*\d){3}[\w-]*', '#', 'g'
        ),
        regexp_match(plain, '(?m)^ *>(?: *\d+ \||   ) *(\S.*?)(?: +(?:#|//) .*)?$')[1],
        regexp_match(plain, '(?m)^Caused by: ([\w.$]+)')[1]
    ), '') AS site
FROM shapes
