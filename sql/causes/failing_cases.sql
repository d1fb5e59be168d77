-- One row per case whose failures may have a cause to find.
SELECT case_id AS failing_id, verdict, since FROM deciding_tracks WHERE verdict <> 'stable' AND failures > 0
