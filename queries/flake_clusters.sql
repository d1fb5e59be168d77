-- The flakes that seem to share a cause, the largest cluster first. `fix_first by=cluster` has their costs.
--
-- @tool
SELECT cluster_id, cases, case_id, suite, name, evidence FROM flake_clusters ORDER BY cases DESC, cluster_id, suite, name
