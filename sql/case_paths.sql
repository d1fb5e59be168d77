-- One row per case that has run on any branch, with the `path` that decides its owners: its file or,
-- where no report names one, what its module or class tells.
-- @materialize per_case
-- @last 10
WITH files AS (
    SELECT
        case_id, min(suite) AS suite, min(name) AS name,
        last_value(file_path ORDER BY file_path IS NOT NULL, launch_time, launch_id, environment) AS file
    FROM case_runs
    GROUP BY case_id
),
-- A history by class has the class as its name.
units AS (
    SELECT *, CASE WHEN regexp_like(name, '^[a-z]\w*(\.[a-z]\w*)+\.[A-Z]\w*$') THEN name ELSE suite END AS unit FROM files
),
paths AS (
    SELECT
        *,
        CASE
            WHEN file IS NOT NULL THEN file
            -- A file's name, perhaps among other words.
            WHEN regexp_like(unit, source_file()) THEN regexp_replace(unit, source_file(), '$1')
            -- A Go package, less its repository.
            WHEN regexp_like(unit, '^[a-z0-9.-]+\.[a-z]+/[\w./-]+$') THEN
                regexp_replace(unit || '/', '^(?:(?:github\.com|gitlab\.com|bitbucket\.org)/)?[^/]+/[^/]+/(?:v\d+/)?', '') || '_test.go'
            -- A Python module, perhaps with classes.
            WHEN regexp_like(unit, '^(\w+\.)*(test_\w*|[a-z]\w*_tests?)(\.[A-Z]\w*)*$')
                OR regexp_like(unit, '^([a-z]\w*\.)+tests?(\.[A-Z]\w*)*$') AND NOT regexp_like(unit, '^(com|org|net|io)\.') THEN
                replace(regexp_replace(unit, '(\.[A-Z]\w*)+$', ''), '.', '/') || '.py'
            -- A JVM class, where Maven and Gradle put it.
            WHEN regexp_like(unit, '^([a-z]\w*\.)+[A-Z]') THEN
                jvm_root() || replace(regexp_replace(unit, '^((?:[a-z]\w*\.)+[A-Z]\w*)(?s:.*)', '$1'), '.', '/') || '.java'
        END AS path
    FROM units
)
SELECT case_id, suite, name, file, regexp_replace(replace(path, '\', '/'), '^(\.?/)+', '') AS path
FROM paths
