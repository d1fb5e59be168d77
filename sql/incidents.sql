-- One row is a launch in which so many cases failed together that the cause is not theirs: an
-- outage, a full disk, a broken build. Verdicts ignore these launches.
-- @materialize whole
WITH surges AS (
    -- When an outage hits every environment, `newly_failed` shows it only in the first to run.
    SELECT
        *,
        GREATEST(newly_failed, failed - LAG(failed) OVER (PARTITION BY environment ORDER BY launch_time, launch_id))
            AS surge
    FROM launches
),

-- In a very flaky suite a tenth of the cases fail anew in any launch, so an onset must also
-- stand out from the calmest of the ten launches before it.
onsets AS (
    SELECT
        *,
        ROW_NUMBER() OVER recent AS position,
        surge >= 10 AND 10 * surge >= passed + failed AND surge >= 3 * COALESCE(MIN(surge) OVER recent, 0) AS onset
    FROM surges
    WINDOW recent AS (
        PARTITION BY environment ORDER BY launch_time, launch_id ROWS BETWEEN 10 PRECEDING AND 1 PRECEDING
    )
),

-- An incident spans five launches at most. What still fails after that is broken.
aftermath AS (
    SELECT
        *,
        LAST_VALUE(CASE WHEN onset THEN position END) IGNORE NULLS OVER span AS onset_position,
        LAST_VALUE(CASE WHEN onset THEN launch_id END) IGNORE NULLS OVER span AS onset_launch_id,
        LAST_VALUE(CASE WHEN onset THEN failed - surge / 2 END) IGNORE NULLS OVER span AS half_recovered
    FROM onsets
    WINDOW span AS (
        PARTITION BY environment ORDER BY launch_time, launch_id ROWS BETWEEN 4 PRECEDING AND CURRENT ROW
    )
),

-- It ends with the first launch in which half of the onset's failures are gone.
recoveries AS (
    SELECT
        *,
        MAX(CASE WHEN failed < half_recovered THEN position END) OVER span AS recovery_position
    FROM aftermath
    WINDOW span AS (
        PARTITION BY environment ORDER BY launch_time, launch_id ROWS BETWEEN 4 PRECEDING AND CURRENT ROW
    )
)

SELECT
    launch_id, launch_time, environment, commit_sha, branch, source, url,
    onset_launch_id, cases, failed, surge AS newly_failed
FROM recoveries
WHERE onset_position > COALESCE(recovery_position, 0)
