-- One row per case that someone has called fixed, with whether its runs on a main branch bear out the latest claim.
SELECT * EXCLUDE (replaced) FROM fix_claims WHERE NOT replaced
