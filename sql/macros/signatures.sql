-- The steps that reduce a failure's message. `message_signatures` shows the result of each.

-- Python prints its stack before the error.
CREATE MACRO plain_message(words) AS regexp_replace(words, '\x1b\[[0-9;]*m|\r|Traceback \(most recent call last\):(?:\r?\n[ \t].*)*', '', 'g');

-- Where pytest's listing has no summary above it, the error is in the lines marked E.
CREATE MACRO without_listing(words) AS regexp_replace(
    words, '^(?:\w+ = .*|\s)*(?:@\w|(?:async )?def |>  |\S+:\d+: in )(?s:.*?)\n *E +(.*(?:\nE .*)*)(?s:.*?)(\nAlso failed: (?s:.*))?\z', '$1$2'
);

-- The rest is cut at the first line of a listing, a code frame or a stack. So is each further error of the attempt.
CREATE MACRO summary_of(plain) AS btrim(left(replace(regexp_replace(
    without_listing(plain),
    '(?x) \n (?:
        (?:\w+\ =\ .*\n\s*)* \s* (?: @\w | (?:async\ )?def\ \w+\( | >\ {3} )
        | \s* >?\ *\d+\ ?\|
        | \s+ at\  | at\ \S+[(:]
        | \s* (?: (?:\#\ )?\S+:\d+:\ ?in\  | File\ " | ❯\  | \#\d+\ / | \S+\.php:\d+ | goroutine\ \d+\ \[ )
        | \s* (?i: stack\ ?(?:back)?trace | call\ log ):
    ) (?s:.*?) (\nAlso\ failed:\  | \z)',
    '$1', 'g'
), chr(10) || 'Also failed: ', chr(10)), 2000), concat(' ', chr(9), chr(10)));

CREATE MACRO without_paths(words) AS regexp_replace(words, '(?:\w+:)?(?:[\w.~@:-]*[/\\])+[\w.~@%?=&-]+', '<path>', 'g');

-- Some are known by their form, and some by the word before or the unit after them.
CREATE MACRO without_ids(words) AS regexp_replace(
    words,
    '(?ix) \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    | \d{4}-\d\d-\d\d(?:[T\ ]\d\d:\d\d[\d:.]*)? | \d\d?:\d\d:\d\d[\d.]* | \b\d+(?:\.\d+){3}(?::\d+)?
    | ( \.[a-z]+: | <path>: | localhost: | \]: | thread\ ''[^'']*''\ \(
        | (?:\b(?:line|[pu]?id|port|seed|job|thread|worker|attempt)|_id)["'']?[\ =:("'']+ ) \d+(?::\d+)?\b
    | (?:\d+[hm])*\d+(?:[.,]\d+)* (\ ?' || duration_unit() || ')
    | \b(?: 0x[0-9a-f]+ | \d{10,} | [a-f]{7,} | (?:[a-f]+\d|\d+[a-f])[0-9a-f]* )\b',
    '$1#$2', 'g'
);

CREATE MACRO shape_of(summary, status) AS CASE
    WHEN summary <> '' THEN regexp_replace(without_ids(without_paths(summary)), '\s+', ' ', 'g')
    ELSE concat('(', status, ', no message)')
END;

CREATE MACRO signature_of(shape) AS left(without_numbers(shape), 300);
