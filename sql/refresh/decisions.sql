-- One row per triage record about a case, under the case's present name. Archiving an old name
-- says nothing about the new one, so that alone does not follow an alias. A refresh marks as
-- `applied` those that earlier commits applied.
SELECT
    CASE
        WHEN action IN ('archive', 'restore') THEN triage.case_id
        ELSE coalesce(case_aliases.case_id, triage.case_id)
    END AS case_id,
    sequence, action, recorded_at, launch_time, launch_id, environment, false AS applied
FROM triage
LEFT JOIN case_aliases ON triage.case_id = case_aliases.old_case_id
WHERE triage.case_id IS NOT NULL
-- A closing or an archiving that was undone never happened.
QUALIFY triage.defect_id IS NULL OR sequence = max(sequence) OVER (PARTITION BY triage.defect_id)
