-- One row is a launch in which so many cases failed together, and so briefly, that the cause is not
-- theirs: an outage, a full disk, a broken build. Its failures count against no case.
-- @materialize whole
WITH surges AS (
    SELECT
        *,
        passed + failed AS ran,
        is_main(branch, $main_branches) AS on_main,
        min(failed) OVER (
            PARTITION BY environment, is_main(branch, $main_branches) ORDER BY launch_time, launch_id ROWS 5 PRECEDING
        ) AS lasting
    FROM launches
),

-- What has long been failing on main is not new on a side branch, even in the first launch there.
news AS (
    SELECT
        *,
        CASE WHEN on_main THEN newly_failed ELSE LEAST(newly_failed, failed - COALESCE(
            last_value(CASE WHEN on_main THEN lasting END) IGNORE NULLS
                OVER (PARTITION BY environment ORDER BY launch_time, launch_id ROWS UNBOUNDED PRECEDING), 0))
        END AS surge
    FROM surges
),

-- In a very flaky suite many cases fail anew in any launch, so an onset must also stand out from
-- the ten launches before it: from the calmest if it hits a tenth of the cases, or else from their mean.
onsets AS (
    SELECT
        *,
        row_number() OVER before AS place,
        (surge >= 10 AND 10 * surge >= ran AND surge >= 3 * COALESCE(min(newly_failed) OVER before, 0)
            OR surge >= 50 AND surge * sum(ran) OVER before >= 3 * ran * sum(newly_failed) OVER before
        ) IS TRUE AS onset
    FROM news
    WINDOW before AS (
        PARTITION BY environment, on_main ORDER BY launch_time, launch_id ROWS BETWEEN 10 PRECEDING AND 1 PRECEDING
    )
),

aftermath AS (
    SELECT
        *,
        max(CASE WHEN onset THEN place END) OVER so_far AS onset_place,
        last_value(CASE WHEN onset THEN launch_id END) IGNORE NULLS OVER so_far AS onset_launch_id,
        last_value(CASE WHEN onset THEN failed - surge / 2 END) IGNORE NULLS OVER so_far AS half_recovered
    FROM onsets
    WINDOW so_far AS (PARTITION BY environment, on_main ORDER BY launch_time, launch_id ROWS UNBOUNDED PRECEDING)
),

-- It ends with the first launch in which half of the onset's failures are gone.
endings AS (
    SELECT
        *,
        COALESCE(min(CASE WHEN failed < half_recovered THEN place END) OVER episode, max(place) OVER episode + 1) AS end_place
    FROM aftermath
    WHERE onset_place IS NOT NULL
    WINDOW episode AS (PARTITION BY environment, on_main, onset_place)
)

-- What outlasts five launches was a regression from its onset.
SELECT
    launch_id, launch_time, environment, commit_sha, branch, source, url,
    onset_launch_id, cases, failed, newly_failed
FROM endings
WHERE place < end_place AND end_place - onset_place <= 5
