-- One row per step in a case's life, in order: checks and people's decisions. `open` says whether
-- the case has an open defect after the step. Phases 0 and 1 restate what earlier commits applied.
WITH steps AS (
    SELECT
        case_id, CASE WHEN applied OR action IN ('critical', 'not_critical') THEN 0 ELSE 2 END AS phase,
        -- A decision is replayed just after the launch that was its case's newest.
        CASE WHEN NOT applied THEN launch_time END AS launch_time,
        CASE WHEN NOT applied THEN launch_id END AS launch_id,
        CASE WHEN NOT applied THEN environment END AS environment,
        sequence, action, recorded_at, false AS suspect
    FROM decisions
    WHERE action IN ('archive', 'restore', 'critical', 'not_critical')
        OR (action IN ('close', 'false_positive') AND NOT applied)

    UNION ALL BY NAME

    SELECT
        case_id, 1 AS phase, opened_at AS launch_time, opened_launch_id AS launch_id,
        'still_open' AS action, defect_id, true AS suspect
    FROM open_defects

    UNION ALL BY NAME

    SELECT
        case_id, 2 AS phase, launch_time, launch_id, environment,
        0 AS sequence, 'check' AS action, run_number, suspect
    FROM checks
),

ordered AS (
    SELECT
        *,
        CAST(row_number() OVER life AS BIGINT) AS step,
        last_value(CASE WHEN action IN ('archive', 'restore') THEN action = 'archive' END) IGNORE NULLS
            OVER life IS TRUE AS archived
    FROM steps
    WINDOW life AS (
        PARTITION BY case_id ORDER BY phase, launch_time, launch_id, environment, sequence
        ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
    )
)

SELECT *, suspect AND NOT archived AS open
FROM ordered
