-- One row is a failed attempt, with its message reduced in three steps. The `summary` has no source
-- or stack. The `shape` also masks what differs by nature: paths, ids, times and durations. The
-- `signature` masks every number. The `site` is what the cut parts say of where it failed.
--
-- The steps are in `sql/macros/signatures.sql`.
WITH failures AS (
    SELECT
        case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, url,
        run_attempt, attempt, status, duration_ms, message, plain_message(message) AS plain
    FROM notable_attempts
    WHERE status IN ('failed', 'error', 'timeout', 'aborted')
),
summaries AS (SELECT *, summary_of(plain) AS summary FROM failures),
shapes AS (SELECT *, shape_of(summary, status) AS shape FROM summaries)

SELECT
    case_id, suite, name, launch_id, launch_time, environment, commit_sha, branch, url,
    run_attempt, attempt, status, duration_ms, message,
    signature_of(shape) AS signature,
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
