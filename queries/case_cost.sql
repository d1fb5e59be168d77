-- What one case's flakes cost in a period. `flaky_cost` also tells which launches they alone made red.
--
-- @param case_id text IN known_cases.case_id -- the case's id
-- @param days integer = 30 -- without `since`, the days to cover, ending with the project's newest launch
-- @filters branch environment since until label
SELECT
    count(*) AS flakes, count_red() AS failed_launches, count(DISTINCT CASE WHEN failed_job THEN pull_request() END) AS pull_requests,
    flake_sum(reruns) AS reruns, flake_sum(retry_ms + rerun_ms) AS ci_ms
FROM chosen_failures()
WHERE case_id = $case_id AND blame = 'flake' AND in_period(launch_time)
