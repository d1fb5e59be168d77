//! Keeps merged copies of the uploads that wait for a compaction, so that a query reads few files.

use std::collections::BTreeSet;

use crate::Result;
use crate::scan::{Files, spool_attempts};
use crate::store::Snapshot;
use crate::store::manifest::{MergedUploads, ResultFile};

/// This many uploads may stay unmerged.
const LOOSE: usize = 3;
/// A merged file grows to no more rows, so that no refresh takes long over one.
const MERGED_ROWS: u64 = 2 << 20;

impl Snapshot {
    /// The manifest's merged files, with a new one if enough uploads are loose. That takes along the
    /// newest ones that are not much larger.
    pub(crate) async fn merge_uploads(&self) -> Result<Vec<MergedUploads>> {
        let mut merged = self.manifest.merged.clone();
        let covered: BTreeSet<_> = merged.iter().flat_map(|copy| copy.covers.clone()).collect();
        let is_loose = |file: &&ResultFile| {
            file.span.launch.is_some() && file.part.is_stored() && !covered.contains(file.part.path.as_ref())
        };
        let (mut parts, mut covers, mut rows) = (Vec::new(), BTreeSet::new(), 0);
        for ResultFile { part, .. } in self.manifest.results.iter().filter(is_loose) {
            if rows + part.rows <= MERGED_ROWS {
                rows += part.rows;
                covers.insert(part.path.to_string());
                parts.push(part.clone());
            }
        }
        if parts.len() <= LOOSE {
            return Ok(merged);
        }
        while let Some(older) =
            merged.pop_if(|older| older.part.rows <= 2 * rows && older.part.rows + rows <= MERGED_ROWS)
        {
            rows += older.part.rows;
            covers.extend(older.covers);
            parts.insert(0, older.part);
        }
        let file = spool_attempts(&self.reader, Files::by_case(parts), Ok).await?;
        merged.extend(file.map(|(part, _)| MergedUploads { part, covers }));
        Ok(merged)
    }
}
