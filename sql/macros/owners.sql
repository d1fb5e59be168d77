-- Each case that has owners, with their names in one text.
CREATE MACRO owner_lists() AS TABLE
    SELECT case_id, string_agg(owner, ' ' ORDER BY owner) AS owners FROM case_owners GROUP BY case_id;

CREATE MACRO source_file() AS
    '^(?s:.*? )??([\w@.()\[\]/\\-]+\.(?:[cm]?[jt]sx?|py|rb|go|rs|java|kt|php|cs|feature|exs|swift|cpp|cc))(?:(?: |::)(?s:.*))?$';

CREATE MACRO jvm_root() AS 'src/test/java/';
