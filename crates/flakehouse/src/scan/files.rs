//! The ways in which files make a table.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{not, prep_null_mask_filter, sort_to_indices, take_record_batch};
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::aliases::Aliases;
use super::merge::{Merge, share};
use super::spool;
use crate::schema::{ATTEMPTS, columns};
use crate::sizes::{CHUNK_ROWS, FAN_IN};
use crate::store::writer::ParquetWriter;
use crate::store::{Batches, Key, Keys, ParquetFile, Part, REMOVED, Reader, Selection};
use crate::{Result, batch};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Files {
    /// The rows of all, in no order.
    Unordered(Vec<Part>),
    /// Each is sorted by `key`. A key has the rows of the last file that names it.
    Layers { key: Key, files: Vec<Part> },
    /// The attempts of all, by case.
    Attempts {
        /// Files that are known to be sorted.
        files: Vec<Part>,
        /// Files whose order is checked first. One that fails is sorted on its way in.
        unchecked: Vec<Part>,
        /// The files of `case_aliases`, to give each attempt the present name of its case.
        aliases: Vec<Part>,
    },
}

/// Files that are ready to be read, any number of times.
#[derive(Clone)]
pub(crate) struct Opened {
    files: Vec<ParquetFile>,
    key: Option<Key>,
    layered: bool,
    aliases: Option<Arc<Aliases>>,
}

impl Files {
    pub(crate) fn attempts(files: Vec<Part>) -> Self {
        Self::Attempts { files, unchecked: Vec::new(), aliases: Vec::new() }
    }

    pub(crate) fn key(&self) -> Option<Key> {
        match self {
            Self::Unordered(_) => None,
            Self::Layers { key, .. } => Some(*key),
            Self::Attempts { .. } => Some(Key::Case),
        }
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        let (first, more): (&[Part], &[Part]) = match self {
            Self::Unordered(files) | Self::Layers { files, .. } => (files, &[]),
            Self::Attempts { files, unchecked, .. } => (files, unchecked),
        };
        first.iter().chain(more)
    }

    pub(crate) fn rows(&self) -> u64 {
        self.parts().map(|part| part.rows).sum()
    }

    /// Whether a row's value of `column` in its file is its value in the table, so that a filter may
    /// be applied to each file.
    pub(super) fn can_filter(&self, column: &str) -> bool {
        match self {
            Self::Unordered(_) => true,
            Self::Layers { files, .. } => files.len() == 1,
            Self::Attempts { aliases, .. } => aliases.is_empty() || !Aliases::COLUMNS.contains(&column),
        }
    }

    /// Opens the files for reads of no more than these `columns`.
    pub(crate) async fn open(&self, reader: &Reader, columns: &SchemaRef) -> Result<Opened> {
        let Self::Attempts { files, unchecked, aliases } = self else {
            let files = reader.open_all(&self.parts().cloned().collect::<Vec<_>>()).await?;
            return Ok(Opened { files, key: self.key(), layered: self.key().is_some(), aliases: None });
        };
        let mut parts = files.clone();
        let checks: Vec<_> = unchecked.iter().map(|part| in_order(reader, part)).collect();
        parts.extend(stream::iter(checks).buffered(crate::store::OPENING).try_collect::<Vec<_>>().await?);
        let (files, aliases) =
            futures::try_join!(few(reader, parts, columns), Aliases::read(reader, aliases))?;
        Ok(Opened { aliases, ..Opened::attempts(files) })
    }

    /// Every row of these `keys`, in one batch.
    pub(crate) async fn read_all(
        &self,
        reader: &Reader,
        columns: &SchemaRef,
        keys: Keys,
    ) -> Result<RecordBatch> {
        let rows = self.open(reader, columns).await?.read(Selection { keys, ..Selection::all(columns) });
        batch::stack(columns, &rows.try_collect::<Vec<_>>().await?)
    }
}

/// The file, or a sorted copy of it.
async fn in_order(reader: &Reader, part: &Part) -> Result<Part> {
    let cases = Selection::sorted(&key_column(Key::Case), Key::Case, Keys::default());
    match reader.open(part).await?.scan(&cases, CHUNK_ROWS).try_for_each(|_| async { Ok(()) }).await {
        Ok(()) => Ok(part.clone()),
        Err(_) => {
            let rows = reader.read_all(std::slice::from_ref(part), &ATTEMPTS).await?;
            let sorted = take_record_batch(&rows, &sort_to_indices(&rows["case_id"], None, None)?)?;
            ParquetWriter::encode(ATTEMPTS.clone(), &sorted)
        }
    }
}

/// Opens files of attempts, after merging the small ones into temporary files if they are too many.
async fn few(reader: &Reader, mut parts: Vec<Part>, columns: &SchemaRef) -> Result<Vec<ParquetFile>> {
    let columns = batch::joined(&key_column(Key::Case), columns);
    // Large files are few, and not worth writing again.
    let is_small = |part: &Part| part.rows <= 4 << 20;
    while parts.iter().filter(|part| is_small(part)).count() > FAN_IN {
        let (small, mut merged): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_small);
        for group in small.chunks(FAN_IN) {
            let rows = Opened::attempts(reader.open_all(group).await?).read(Selection::all(&columns));
            merged.push(spool(columns.clone(), rows).await?);
        }
        parts = merged;
    }
    reader.open_all(&parts).await
}

fn key_column(key: Key) -> SchemaRef {
    columns(&[(key.column(), Utf8View)])
}

impl std::fmt::Debug for Opened {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Opened({} files)", self.files.len())
    }
}

impl Opened {
    fn attempts(files: Vec<ParquetFile>) -> Self {
        Self { files, key: Some(Key::Case), layered: false, aliases: None }
    }

    pub(crate) fn rows(&self) -> u64 {
        self.files.iter().map(ParquetFile::rows).sum()
    }

    /// The selected rows. They come in order of key, if that is among the columns.
    pub(crate) fn read(&self, selection: Selection) -> Batches {
        let selection = Selection { sorted_by: self.key, ..selection };
        let output = selection.columns.clone();
        let must_merge =
            |key: &Key| self.layered || self.aliases.is_some() || batch::has(&output, key.column());
        let Some(key) = self.key.filter(must_merge) else {
            return self.in_turn(&selection);
        };
        let mut read = batch::joined(&output, &key_column(key));
        let hides_removed = self.layered && !batch::has(&output, REMOVED);
        if self.layered {
            read = batch::joined(&read, &columns(&[(REMOVED, Boolean)]));
        }
        let selection = Selection { columns: read, ..selection };
        let rows = match &self.aliases {
            Some(aliases) => aliases.clone().apply(Self { aliases: None, ..self.clone() }, selection),
            None => self.merged(key, &selection),
        };
        let rows = rows.map(move |rows| {
            let mut rows = rows?;
            if hides_removed && rows[REMOVED].null_count() < rows.num_rows() {
                let removed = rows[REMOVED].as_boolean();
                let removed =
                    if rows[REMOVED].null_count() > 0 { &prep_null_mask_filter(removed) } else { removed };
                rows = arrow::compute::filter_record_batch(&rows, &not(removed)?)?;
            }
            batch::conform(&rows, &output)
        });
        rows.boxed()
    }

    /// Like [`Self::read`] in no order, which spares attempts their merge and its two copies.
    pub(super) fn read_unordered(&self, selection: Selection) -> Batches {
        if self.layered || self.aliases.is_some() {
            return self.read(selection);
        }
        self.in_turn(&Selection { sorted_by: self.key, ..selection })
    }

    fn in_turn(&self, selection: &Selection) -> Batches {
        let scans = self.files.iter().map(|file| file.scan(selection, CHUNK_ROWS));
        stream::iter(scans.collect::<Vec<_>>()).flatten().boxed()
    }

    /// Like [`Self::read`] for attempts, with no case in two batches.
    pub(super) fn read_whole_keys(&self, selection: Selection) -> Batches {
        let columns = selection.columns.clone();
        match self.files.len() {
            1 => Merge::new(Key::Case, [(self.read(selection), CHUNK_ROWS)]).rows(columns, false),
            _ => self.read(selection),
        }
    }

    fn merged(&self, key: Key, selection: &Selection) -> Batches {
        if let [only] = &self.files[..] {
            return only.scan(selection, CHUNK_ROWS);
        }
        let sources = self.files.iter().map(|file| {
            let share = share(file.rows(), self.rows());
            (file.scan(selection, share), share)
        });
        Merge::new(key, sources).rows(selection.columns.clone(), self.layered)
    }
}
