//! Gives attempts the present name of their case, and keeps them in order of case.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take;
use datafusion::common::HashMap;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::held::Held;
use super::{Merge, Opened};
use crate::schema::Log;
use crate::sizes::{CHUNK_ROWS, RENAMED_BYTES};
use crate::store::{Batches, KeySet, Keys, Part, Reader, Selection};
use crate::{Result, batch};

pub(super) struct Aliases {
    /// The rows of `case_aliases`, and one from each present name to itself: a case that comes
    /// from one source is not copied by the merge.
    rows: RecordBatch,
    old_ids: KeySet,
    /// The bytes of renamed attempts that one scan may hold.
    room: usize,
}

impl Aliases {
    /// The columns that an alias changes.
    pub(super) const COLUMNS: [&str; 3] = ["case_id", "suite", "name"];

    pub(super) async fn read(reader: &Reader, parts: &[Part]) -> Result<Option<Arc<Self>>> {
        let rows = reader.read_all(parts, &Log::CaseAliases.schema()).await?;
        let own = batch::text(&rows, "case_id").iter().zip(0..).unique_by(|(id, _)| *id);
        let own = batch::pick(&rows, &own.map(|(_, row)| row).collect::<Vec<_>>())?;
        let own = batch::with(&own, "old_case_id", own["case_id"].clone())?;
        let rows = batch::stack(rows.schema_ref(), [&rows, &own])?;
        let old_ids: BTreeSet<_> =
            batch::text(&rows, "old_case_id").iter().flatten().map(String::from).collect();
        let room = RENAMED_BYTES.min(reader.budget / 8).max(1);
        Ok((!old_ids.is_empty()).then(|| Arc::new(Self { rows, old_ids: old_ids.into(), room })))
    }

    /// The selected rows of `files`, where keys are the present ids.
    pub(super) fn apply(self: Arc<Self>, files: Opened, selection: Selection) -> Batches {
        let ids = batch::text(&self.rows, "case_id");
        let mut wanted: Vec<usize> =
            (0..self.rows.num_rows()).filter(|&row| selection.keys.contains(ids.value(row))).collect();
        wanted.sort_by_key(|&row| ids.value(row));
        // New ids lie in another order than the old, so each turn reads all over the files. Turns must be few.
        let row_bytes = Self::held(&selection).row_bytes();
        let turns = (files.rows() as usize * row_bytes / self.room * wanted.len()) / self.rows.num_rows() + 1;
        let turns: Vec<_> = wanted.chunks(wanted.len().div_ceil(turns).max(1)).map(<[_]>::to_vec).collect();

        let unchanged = files
            .read(Selection { keys: selection.keys.clone().without(&self.old_ids), ..selection.clone() });
        let columns = selection.columns.clone();
        let renamed = stream::iter(turns)
            .then(move |aliases| self.clone().renamed(files.clone(), selection.clone(), aliases));
        Merge::new([(renamed.try_flatten().boxed(), 1), (unchanged, CHUNK_ROWS)]).rows(columns)
    }

    fn held(selection: &Selection) -> Held {
        Held::new(&batch::only(&selection.columns, |name| !Self::COLUMNS.contains(&name)))
    }

    /// The rows of the old names of these `aliases`, which are in order of their new ids.
    async fn renamed(
        self: Arc<Self>,
        files: Opened,
        selection: Selection,
        aliases: Vec<usize>,
    ) -> Result<Batches> {
        let old_ids = batch::text(&self.rows, "old_case_id");
        let places: HashMap<_, _> = aliases.iter().map(|&row| old_ids.value(row)).zip(0..).collect();
        let keys = Keys::only(places.keys().map(|&id| id.to_owned()).collect::<BTreeSet<_>>());
        let (output, mut held) = (selection.columns.clone(), Self::held(&selection));
        let columns = batch::joined(&held.schema, &batch::only(&output, |name| name == "case_id"));

        let mut found = vec![Vec::new(); aliases.len()];
        let mut batches = files.read_unordered(Selection { keys, columns, ..selection }).enumerate();
        while let Some((place, rows)) = batches.next().await {
            let rows = rows?;
            let ids = batch::text(&rows, "case_id");
            for same in batch::stretches(ids) {
                found[places[ids.value(same.start)]].push((place, same));
            }
            held.add(&rows);
        }
        drop(places);
        let mut cases = aliases.into_iter().zip(found).peekable();
        let chunks = std::iter::from_fn(move || {
            cases.peek()?;
            let (mut pieces, mut names) = (Vec::new(), Vec::new());
            while let Some((alias, own)) = cases.next_if(|_| names.len() < CHUNK_ROWS) {
                names.resize(
                    names.len() + own.iter().map(|(_, rows)| rows.len()).sum::<usize>(),
                    alias as u32,
                );
                pieces.extend(own);
            }
            let names = UInt32Array::from(names);
            let columns = output.fields().iter().map(|field| match batch::has(&held.schema, field.name()) {
                true => Ok((field.name(), held.gather(field, &pieces)?)),
                false => Ok((field.name(), take(&self.rows[field.name().as_str()], &names, None)?)),
            });
            let rows = columns.collect::<Result<Vec<_>>>();
            Some(rows.and_then(|columns| batch::conform(&RecordBatch::try_from_iter(columns)?, &output)))
        });
        Ok(stream::iter(chunks).boxed())
    }
}
