-- What the search for suspects shares. docs/diagnosis.md says how it works, and how well.

-- It reads this many main launches of each environment.
CREATE MACRO order_launches() AS 100;

-- A gap of any length.
CREATE MACRO far() AS 1000000000;

-- Two attempts overlap if they share more microseconds than rounding explains.
CREATE MACRO rounding() AS
    CASE WHEN worker <> own_worker THEN 0 WHEN began % 1000000 = 0 AND own_began % 1000000 = 0 THEN 999999 ELSE 5000 END;

-- How many places an attempt ran before a flake's own, in the same job. It is 0 if the two overlapped,
-- and NULL if it ran later or on another worker.
CREATE MACRO gap() AS CASE
    WHEN job_id IS DISTINCT FROM own_job THEN NULL
    WHEN LEAST(ended, own_ended) - GREATEST(began, own_began) > rounding() AND ended IS NOT NULL AND own_ended IS NOT NULL THEN 0
    WHEN worker IS DISTINCT FROM own_worker THEN NULL
    WHEN place < own_place THEN own_place - place
    WHEN (place IS NULL OR own_place IS NULL) AND began < own_began THEN far()
END;

CREATE MACRO stirling(n) AS (n + 0.5) * ln(n + 0.5);

CREATE MACRO log_ways(n, k) AS stirling(n) - stirling(k) - stirling(n - k);

-- Minus the logarithm of the chance that, of `n` runs with `k` failures, a given `m` have `j`. It is Fisher's exact test.
CREATE MACRO surprise(n, k, m, j) AS log_ways(n, k) - log_ways(m, j) - log_ways(n - m, k - j) + 0.42;

-- For a query with the parameter `case_id`. Naming the case's suite spares the work on the flakes of all others.
CREATE MACRO chosen_flake() AS ($case_id IS NULL OR case_id = $case_id)
    AND ($case_id IS NULL OR suite = (SELECT suite FROM case_paths WHERE case_id = $case_id));
