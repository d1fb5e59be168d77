-- What the search for suspects shares. docs/diagnosis.md says how it works, and how well.

-- It reads this many main launches of each environment. Two `age_bit` words have room for 125.
CREATE MACRO order_launches() AS 100;

-- A set of a flake's runs is two words of bits: one for the even ages, and one for the odd.
CREATE MACRO age_bit(parity) AS CASE WHEN age % 2 = parity THEN 1 << (age / 2) ELSE 0 END;

-- A gap of any length.
CREATE MACRO far() AS 1000000000;

-- Two attempts overlap if they share more microseconds than rounding explains.
CREATE MACRO rounding() AS
    CASE WHEN worker <> own_worker THEN 0 WHEN began % 1000000 = 0 AND own_began % 1000000 = 0 THEN 999999 ELSE 5000 END;

-- How many places an attempt ran before a flake's own, in the same job. It is 0 if the two overlapped,
-- and NULL if it ran later or on another worker.
CREATE MACRO gap() AS CASE
    WHEN job_id IS DISTINCT FROM own_job THEN NULL
    WHEN (began < own_ended AND own_began < ended) IS TRUE AND LEAST(ended, own_ended) - GREATEST(began, own_began) > rounding() THEN 0
    WHEN worker IS DISTINCT FROM own_worker THEN NULL
    WHEN place < own_place THEN own_place - place
    WHEN (place IS NULL OR own_place IS NULL) AND began < own_began THEN far()
END;

-- Gaps are counted in these bands.
CREATE MACRO reach_of(gap) AS
    CASE WHEN gap > 64 THEN far() WHEN gap > 16 THEN 64 WHEN gap > 8 THEN 16 WHEN gap > 4 THEN 8 WHEN gap > 2 THEN 4 ELSE gap END;

-- A Python test's file, without its class. Elsewhere it is the suite.
CREATE MACRO module_of(suite) AS regexp_replace(suite, '(test[^.]*|\.py)(?:\.|::)[A-Z]\w*$', '\1');

CREATE MACRO stirling(n) AS (n + 0.5) * ln(n + 0.5);

CREATE MACRO log_ways(n, k) AS stirling(n) - stirling(k) - stirling(n - k);

-- Minus the logarithm of the chance that, of `n` runs with `k` failures, a given `m` have `j`. It is Fisher's exact test.
CREATE MACRO surprise(n, k, m, j) AS log_ways(n, k) - log_ways(m, j) - log_ways(n - m, k - j) + 0.42;

-- Whether the `m` runs have all the failures, or all the passes if the case helps.
CREATE MACRO explains_all(n, k, m, j, harms) AS harms AND j = k OR NOT harms AND m - j = n - k;

-- The surprise that a case `harms` or helps, or NULL if that is slight. True effects tend to last, and to be all or
-- nothing. Chance seldom is.
CREATE MACRO pair_score(n, k, m, j, lasts, harms) AS NULLIF(GREATEST(surprise(n, k, m, j), 2), 2) + CASE WHEN lasts THEN 1 ELSE 0 END
    + CASE WHEN explains_all(n, k, m, j, harms) OR lasts AND (harms AND j = m OR NOT harms AND j = 0) THEN 1.5 ELSE 0 END;

-- The logarithm of odds that are as likely to be beside the point as to hold.
CREATE MACRO perhaps(log_odds) AS ln(0.5 + 0.5 * exp(LEAST(log_odds, 100)));

-- For a query with the parameter `case_id`. Naming the case's module spares the work on the flakes of all others.
CREATE MACRO chosen_flake() AS ($case_id IS NULL OR case_id = $case_id)
    AND ($case_id IS NULL OR module = (SELECT module_of(suite) FROM case_paths WHERE case_id = $case_id));
