-- Each table, with the address at which other engines read it as a Delta table, if it has one.
SELECT name, location FROM tables ORDER BY location IS NULL, name
