-- One row: what `gate` states of the launch and the rules, and where the project's history stands.
-- The launch may have been ingested already, at `stored_at`.
SELECT *
FROM stated
CROSS JOIN (
    SELECT
        min(launches.launch_time) FILTER (WHERE launches.launch_id = stated.launch_id) AS stored_at,
        count(*) FILTER (WHERE launches.launch_id <> stated.launch_id) AS earlier_launches,
        NOT bool_or(is_main(launches.branch, $main_branches)) AS lacks_main
    FROM stated CROSS JOIN launches
)
