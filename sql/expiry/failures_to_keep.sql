-- One row per failure from before the `horizon`, which a compaction supplies. They become `expired_failures`.
SELECT blamed_failures.* FROM horizon JOIN blamed_failures ON launch_time < horizon
