-- The value of a label whose key is known only when the query runs.
CREATE MACRO label_value(labels, label) AS map_extract(labels, CAST(split_part(label, '=', 1) AS TEXT))[1];

-- Whether a case has run with this label: KEY=VALUE, or KEY with any value. Any case passes NULL.
CREATE MACRO ran_with_label(id, label) AS label IS NULL OR id IN (
    SELECT case_id FROM aliased_attempts
    WHERE label_value(labels, label) IS NOT NULL
        AND (NOT contains(label, '=') OR label_value(labels, label) = substr(label, strpos(label, '=') + 1))
);
