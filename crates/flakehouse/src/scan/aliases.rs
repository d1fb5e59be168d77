//! Gives attempts the present name of their case, and keeps them in order of case.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take;
use futures::{StreamExt, TryStreamExt, stream};

use super::{Merge, Opened};
use crate::schema::Log;
use crate::sizes::CHUNK_ROWS;
use crate::store::{Batches, KeySet, Keys, Part, Reader, Selection};
use crate::{Result, batch};

/// How many renamed cases are held in memory at a time.
const CASES_AT_ONCE: usize = 256;

pub(super) struct Aliases {
    /// The rows of `case_aliases`.
    rows: RecordBatch,
    old_ids: KeySet,
}

impl Aliases {
    /// The columns that an alias changes.
    pub(super) const COLUMNS: [&str; 3] = ["case_id", "suite", "name"];

    pub(super) async fn read(reader: &Reader, parts: &[Part]) -> Result<Option<Arc<Self>>> {
        let rows = reader.read_all(parts, &Log::CaseAliases.schema()).await?;
        let old_ids: BTreeSet<_> =
            batch::text(&rows, "old_case_id").iter().flatten().map(String::from).collect();
        Ok((!old_ids.is_empty()).then(|| Arc::new(Self { rows, old_ids: old_ids.into() })))
    }

    /// The selected rows of `files`, where keys are the present ids.
    pub(super) fn apply(self: Arc<Self>, files: Opened, selection: Selection) -> Batches {
        let ids = batch::text(&self.rows, "case_id");
        let mut wanted: Vec<usize> =
            (0..self.rows.num_rows()).filter(|&row| selection.keys.contains(ids.value(row))).collect();
        wanted.sort_by_key(|&row| ids.value(row));
        let batches: Vec<Vec<usize>> = wanted.chunks(CASES_AT_ONCE).map(<[_]>::to_vec).collect();

        let unchanged = files
            .read(Selection { keys: selection.keys.clone().without(&self.old_ids), ..selection.clone() });
        let columns = selection.columns.clone();
        let renamed = stream::iter(batches).then(move |aliases| {
            let (this, files, selection) = (self.clone(), files.clone(), selection.clone());
            async move { this.renamed(&files, selection, &aliases).await }
        });
        Merge::new([(renamed.boxed(), 1), (unchanged, CHUNK_ROWS)]).rows(columns)
    }

    /// The rows of the old names of these `aliases`, which are in order of their new ids.
    async fn renamed(&self, files: &Opened, selection: Selection, aliases: &[usize]) -> Result<RecordBatch> {
        let old_ids = batch::text(&self.rows, "old_case_id");
        let keys =
            Keys::only(aliases.iter().map(|&row| old_ids.value(row).to_owned()).collect::<BTreeSet<_>>());
        let columns = selection.columns.clone();
        let rows = batch::stack(
            &columns,
            &files.read(Selection { keys, ..selection }).try_collect::<Vec<_>>().await?,
        )?;

        let ids = batch::text(&rows, "case_id");
        let found: HashMap<_, _> =
            batch::stretches(ids).into_iter().map(|same| (ids.value(same.start), same)).collect();
        let (mut order, mut names) = (Vec::new(), Vec::new());
        for &alias in aliases {
            order.extend(found.get(old_ids.value(alias)).cloned().unwrap_or_default().map(|row| row as u32));
            names.resize(order.len(), alias as u32);
        }
        let names = UInt32Array::from(names);
        let mut changed = Self::COLUMNS.into_iter().filter(|column| batch::has(&columns, column));
        changed.try_fold(batch::pick(&rows, &order)?, |rows, column| {
            batch::with(&rows, column, take(&self.rows[column], &names, None)?)
        })
    }
}
