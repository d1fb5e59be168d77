-- How much longer a case must take to be slower.
CREATE MACRO slower_percent() AS 30;
CREATE MACRO slower_ms() AS 50;

CREATE MACRO slower_ratio() AS (100 + slower_percent()) / 100.0;
