-- The `main_branches` setting, and the launches on those branches. With none, verdicts rest on proof alone.
SELECT main_branches, main_launches, launches
FROM settings
CROSS JOIN (SELECT count(*) AS main_launches FROM main_launches)
CROSS JOIN (SELECT count(*) AS launches FROM launches)
