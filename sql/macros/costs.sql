-- What failures cost, over the rows of `chosen_failures()`.

-- A launch is red if a case failed a job of it, even if a re-run then passed.
CREATE MACRO count_red() AS count(DISTINCT CASE WHEN failed_job THEN launch_id END);

CREATE MACRO count_red_by_flakes() AS count_red() - count(DISTINCT CASE WHEN failed_job AND blame <> 'flake' THEN launch_id END);

-- Whatever else failed in them.
CREATE MACRO count_failed_by_flakes() AS count(DISTINCT CASE WHEN failed_job AND blame = 'flake' THEN launch_id END);

CREATE MACRO pull_request() AS CASE WHEN NOT on_main AND NOT is_merge_queue(branch) THEN branch END;

CREATE MACRO flake_sum(amount) AS COALESCE(sum(CASE WHEN blame = 'flake' THEN amount END), 0);

-- What the flakes of each case cost in the period. A launch that only flakes made red is shared among them.
-- The runs that failed no job need no launch, and become one row.
CREATE MACRO chosen_costs() AS TABLE
    SELECT
        case_id, sum(flakes) AS flakes,
        count(CASE WHEN failed THEN 1 END) AS failed_launches,
        count(CASE WHEN failed AND only_flakes AND failed_cases = 1 THEN 1 END) AS red_launches,
        round(sum(CASE WHEN failed AND only_flakes THEN 1 / CAST(failed_cases AS DOUBLE) ELSE 0 END), 6) AS red_share,
        count(DISTINCT CASE WHEN failed THEN pull_request() END) AS pull_requests,
        sum(reruns) AS reruns, sum(retries) AS retries, sum(retry_ms) AS retry_ms, sum(rerun_ms) AS rerun_ms,
        sum(retry_ms + rerun_ms) AS ci_ms
    FROM (
        SELECT
            *,
            sum(CAST(failed OR failed_otherwise AS BIGINT)) OVER (PARTITION BY red_id) AS failed_cases,
            NOT bool_or(failed_otherwise) OVER (PARTITION BY red_id) AS only_flakes
        FROM (
            SELECT
                case_id, CASE WHEN failed_job THEN launch_id END AS red_id, max(branch) AS branch, bool_or(on_main) AS on_main, flake_sum(1) AS flakes,
                bool_or(failed_job AND blame = 'flake') AS failed, bool_or(failed_job AND blame <> 'flake') AS failed_otherwise,
                flake_sum(reruns) AS reruns, flake_sum(retries) AS retries, flake_sum(retry_ms) AS retry_ms,
                flake_sum(rerun_ms) AS rerun_ms
            FROM chosen_failures()
            WHERE in_period(launch_time)
            GROUP BY 1, 2
        ) AS by_launch
    ) AS shared
    WHERE flakes > 0
    GROUP BY case_id;
