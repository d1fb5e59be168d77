-- One row per case and owner. In each section of CODEOWNERS, the last rule that matches the case's path names them.
WITH paths AS (
    -- A class tells its package, and not the folder that holds the packages.
    SELECT DISTINCT path, CASE WHEN file IS NULL THEN replace(path, jvm_root(), '') ELSE path END AS bare_path
    FROM case_paths
    WHERE path IS NOT NULL
),
-- A rule is tried only on the paths that have its `segment`.
segments AS (
    SELECT path, bare_path, unnest(string_to_array('/' || path, '/')) AS segment FROM paths
),
winners AS (
    SELECT path, owner
    FROM owner_rules AS rules
    JOIN segments ON rules.segment = segments.segment
    WHERE regexp_like(path, regex) OR regexp_like(bare_path, regex)
    QUALIFY line = max(line) OVER (PARTITION BY path, section) AND NOT bool_or(excludes) OVER (PARTITION BY path, section)
)
SELECT case_id, suite, name, owner, case_paths.path
FROM (SELECT DISTINCT path, owner FROM winners WHERE owner IS NOT NULL) AS owned
JOIN case_paths ON owned.path = case_paths.path
