-- One row: what `gate` states of the launch and the rules, and where the project's history stands.
-- The launch may have been ingested already, at `stored_at`.
SELECT *
FROM stated
CROSS JOIN (
    SELECT
        min(launch_time) FILTER (WHERE known.launch_id = stated.launch_id) AS stored_at,
        count(*) FILTER (WHERE known.launch_id <> stated.launch_id) AS earlier_launches,
        NOT bool_or(is_main(branch, $main_branches)) AS lacks_main
    FROM stated CROSS JOIN launch_totals AS known
)
