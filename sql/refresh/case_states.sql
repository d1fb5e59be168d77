-- One row per case that has steps: its last check, its newest run, and how people have marked it.
SELECT
    case_id,
    max(run_number) FILTER (WHERE NOT archived) AS checked_run,
    (last_value(action ORDER BY step) FILTER (WHERE action = 'archive' AND phase = 2 OR action = 'check' AND NOT archived)
        = 'archive') IS TRUE AS archived_since,
    (last_value(action ORDER BY sequence) FILTER (WHERE action IN ('archive', 'restore'))
        = 'archive') IS TRUE AS archived,
    (last_value(action ORDER BY sequence) FILTER (WHERE action IN ('critical', 'not_critical'))
        = 'critical') IS TRUE AS critical,
    last_value(launch_time ORDER BY step) FILTER (WHERE action = 'check') AS last_seen_at,
    last_value(launch_id ORDER BY step) FILTER (WHERE action = 'check') AS last_launch_id,
    last_value(environment ORDER BY step) FILTER (WHERE action = 'check') AS last_environment
FROM case_steps
GROUP BY case_id
