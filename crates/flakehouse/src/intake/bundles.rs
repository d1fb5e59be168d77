//! Keeps merged copies of the uploads that wait for a compaction, so that a query reads few files.

use std::collections::BTreeSet;

use crate::Result;
use crate::scan::{Files, spool_attempts};
use crate::store::Snapshot;
use crate::store::manifest::{Bundle, ResultFile};

/// This many uploads may stay out of every bundle.
const LOOSE: usize = 3;
/// A bundle grows to no more rows, so that no refresh takes long over one.
const BUNDLE_ROWS: u64 = 2 << 20;

impl Snapshot {
    /// The manifest's bundles, with a new one if enough uploads are loose. That takes along the
    /// newest bundles that are not much larger.
    pub(crate) async fn bundled(&self) -> Result<Vec<Bundle>> {
        let mut bundles = self.manifest.bundles.clone();
        let covered: BTreeSet<_> = bundles.iter().flat_map(|bundle| bundle.covers.clone()).collect();
        let is_loose = |file: &&ResultFile| {
            file.span.launch.is_some() && file.part.is_stored() && !covered.contains(file.part.path.as_ref())
        };
        let (mut parts, mut covers, mut rows) = (Vec::new(), BTreeSet::new(), 0);
        for ResultFile { part, .. } in self.manifest.results.iter().filter(is_loose) {
            if rows + part.rows <= BUNDLE_ROWS {
                rows += part.rows;
                covers.insert(part.path.to_string());
                parts.push(part.clone());
            }
        }
        if parts.len() <= LOOSE {
            return Ok(bundles);
        }
        while let Some(older) =
            bundles.pop_if(|older| older.part.rows <= 2 * rows && older.part.rows + rows <= BUNDLE_ROWS)
        {
            rows += older.part.rows;
            covers.extend(older.covers);
            parts.insert(0, older.part);
        }
        let merged = spool_attempts(&self.reader, Files::by_case(parts), Ok).await?;
        bundles.extend(merged.map(|(part, _)| Bundle { part, covers }));
        Ok(bundles)
    }
}
