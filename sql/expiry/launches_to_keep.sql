-- One row per launch from before the `horizon`. They become `expired_launches`.
SELECT known_launches.* FROM horizon JOIN known_launches ON launch_time < horizon
