//! Decodes the wanted rows of a file: row groups by their statistics, then rows by a few columns.

use std::collections::HashSet;
use std::io::Cursor;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array};
use arrow::compute::and;
use arrow::datatypes::DataType::{Dictionary, Utf8View};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{OPENING, ParquetFile, Predicate, Selection};
use crate::schema::{OPTIONAL, columns};
use crate::sizes::{CHUNK_ROWS, SAMPLE_ROWS};
use crate::threads::release_woken_task;
use crate::{Result, batch};

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Up to this many keys are a small part of a file that is too large to fetch whole.
const FEW_KEYS: usize = 1 << 10;
/// The most bytes of neighbouring row groups that one request fetches.
const REQUEST_BYTES: u64 = 10 << 20;

impl ParquetFile {
    /// The selected rows, in the file's order.
    pub(crate) fn scan(&self, selection: &Selection, batch_rows: usize) -> Batches {
        let groups = self.candidates(selection);
        let is_ordered = selection.by_case && batch::has(&selection.columns, "case_id");
        // A few cases lie in a few row groups, which other scans of the same query will want too.
        let is_lookup = selection.keys.only.as_ref().is_some_and(|only| only.len() <= 2 * OPENING);
        // Where few rows are decoded, a scan mostly waits for the bucket.
        let is_sparse = selection.predicate.is_some()
            || selection.keys.only.as_ref().is_some_and(|only| only.len() <= FEW_KEYS);
        let (most_bytes, in_flight) = match (is_lookup, is_sparse) {
            (true, _) => (0, OPENING),
            // Files that are merged share a chunk's rows, and so these bytes.
            (_, true) => (REQUEST_BYTES * batch_rows.min(CHUNK_ROWS) as u64 / CHUNK_ROWS as u64, 6),
            _ => (0, 2),
        };
        let extents = groups
            .into_iter()
            .map(|group| (group, self.extent(group, Some(selection).filter(|_| !is_lookup))));
        let (file, selection) = (self.clone(), Arc::new(selection.clone()));
        let fetched = stream::iter(requests(extents, most_bytes)).map(move |(groups, range)| {
            let (file, selection) = (file.clone(), selection.clone());
            async move {
                let bytes = Fetched { start: range.start, bytes: file.read(range, is_lookup).await? };
                Result::<_>::Ok(stream::iter(groups).map(move |index| {
                    release_woken_task();
                    let group = RowGroup { file: file.clone(), index, bytes: bytes.clone() };
                    group.rows(&selection, batch_rows).map(stream::iter)
                }))
            }
        });
        let decoded = fetched.buffered(in_flight).try_flatten();
        let (file, mut last) = (self.clone(), String::new());
        let checked = decoded.try_flatten().map(move |rows| {
            let rows = rows?;
            if is_ordered && !ascends(&rows, &mut last) {
                return Err(file.damaged("it is not sorted by case_id"));
            }
            Ok(rows)
        });
        checked.boxed()
    }

    /// The row groups whose statistics do not rule them out.
    fn candidates(&self, selection: &Selection) -> Vec<usize> {
        let pruning = selection.predicate.as_ref().and_then(|predicate| predicate.pruning.as_ref());
        let kept = pruning.and_then(|pruning| pruning.prune(self).ok());
        let groups = (0..self.num_containers()).filter(|&group| kept.as_ref().is_none_or(|kept| kept[group]));
        let may_have = |(least, greatest)| selection.keys.may_have(least, greatest);
        groups.filter(|&group| self.key_range(group, selection).is_none_or(may_have)).collect()
    }

    fn key_range(&self, group: usize, selection: &Selection) -> Option<(&str, &str)> {
        let key = selection.by_case.then_some("case_id")?;
        let columns = self.metadata.metadata().row_group(group).columns();
        let statistics = columns.iter().find(|column| column.column_path().parts() == [key])?.statistics()?;
        let text = |bytes| std::str::from_utf8(bytes).ok();
        text(statistics.min_bytes_opt()?).zip(text(statistics.max_bytes_opt()?))
    }

    /// The bytes of a row group, from the first column that `selection` reads to the last.
    fn extent(&self, group: usize, selection: Option<&Selection>) -> Range<u64> {
        let is_read = |name: &str| {
            selection.is_none_or(|selection| {
                batch::has(&selection.columns, name)
                    || selection.by_case && name == "case_id"
                    || selection.predicate.as_ref().is_some_and(|test| batch::has(&test.columns, name))
            })
        };
        let columns = self.metadata.metadata().row_group(group).columns().iter();
        let ranges = columns.filter(|column| is_read(&column.column_path().parts()[0])).map(|column| {
            let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64;
            start..start.saturating_add(column.compressed_size() as u64)
        });
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    fn converter(&self, column: &Column) -> Option<StatisticsConverter<'_>> {
        StatisticsConverter::try_new(&column.name, self.schema(), self.metadata.parquet_schema()).ok()
    }
}

/// Joins the byte ranges of neighbouring row groups, up to `most_bytes` each.
fn requests(
    extents: impl Iterator<Item = (usize, Range<u64>)>,
    most_bytes: u64,
) -> Vec<(Range<usize>, Range<u64>)> {
    let alone = extents.map(|(group, bytes)| (group..group + 1, bytes));
    let joined = alone.coalesce(|a, b| {
        let follows = a.0.end == b.0.start && a.1.end <= b.1.start;
        if follows && b.1.end.saturating_sub(a.1.start) <= most_bytes {
            Ok((a.0.start..b.0.end, a.1.start..b.1.end))
        } else {
            Err((a, b))
        }
    });
    joined.collect()
}

/// Whether `case_id` has no nulls and never falls below `last`, which becomes its last value.
fn ascends(rows: &RecordBatch, last: &mut String) -> bool {
    let keys = batch::text(rows, "case_id");
    let distinct = batch::stretches(keys).into_iter().map(|same| keys.value(same.start));
    let sorted = keys.null_count() == 0 && std::iter::once(last.as_str()).chain(distinct).is_sorted();
    if let Some(row) = keys.len().checked_sub(1) {
        *last = keys.value(row).into();
    }
    sorted
}

struct RowGroup {
    file: ParquetFile,
    index: usize,
    bytes: Fetched,
}

impl RowGroup {
    fn rows(
        &self,
        selection: &Selection,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        self.decode(&selection.columns, self.wanted(selection)?, batch_rows, selection.lenient)
    }

    /// The rows to decode, unless all are.
    fn wanted(&self, selection: &Selection) -> Result<Option<RowSelection>> {
        let Selection { keys, predicate, lenient, .. } = selection;
        let predicate = match predicate {
            Some(test) if test.is_hint && self.mostly_passes(test, *lenient)? => &None,
            any => any,
        };
        let range = self.file.key_range(self.index, selection);
        let has_all = keys.is_all() || range.is_some_and(|(least, greatest)| keys.has_all(least, greatest));
        let key = (selection.by_case && !has_all).then_some("case_id");
        let key_column = key.map(|key| batch::coded(&columns(&[(key, Utf8View)]), |_| true));
        let tested = key_column.into_iter().chain(predicate.iter().map(|test| test.columns.clone()));
        let Some(tested) = tested.reduce(|a, b| batch::joined(&a, &b)) else { return Ok(None) };
        let masks = self.decode(&tested, None, 32 << 10, *lenient)?.map(|rows| {
            let rows = rows?;
            let by_key = key.map(|key| keys.mask(rows[key].as_dictionary()));
            Ok(match (by_key, predicate.as_ref().map(|test| test.mask(&rows)).transpose()?) {
                (Some(by_key), Some(by_test)) => and(&by_key, &by_test)?,
                (by_key, by_test) => by_key.or(by_test).expect("a column is tested"),
            })
        });
        Ok(Some(RowSelection::from_filters(&masks.collect::<Result<Vec<BooleanArray>>>()?)))
    }

    /// By its first rows. Testing them all would then decode the tested columns twice, and spare the others little.
    fn mostly_passes(&self, test: &Predicate, lenient: bool) -> Result<bool> {
        if self.file.metadata.metadata().row_group(self.index).num_rows() < 4 * SAMPLE_ROWS as i64 {
            return Ok(false);
        }
        let Some(rows) = self.decode(&test.columns, None, SAMPLE_ROWS, lenient)?.next().transpose()? else {
            return Ok(false);
        };
        Ok(4 * test.mask(&rows)?.true_count() > 3 * SAMPLE_ROWS)
    }

    fn decode(
        &self,
        schema: &SchemaRef,
        wanted: Option<RowSelection>,
        batch_rows: usize,
        lenient: bool,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let (file, schema) = (self.file.clone(), schema.clone());
        let stored =
            schema.fields().iter().filter_map(|field| Some(file.schema().fields().find(field.name())?.0));
        let is_coded = |name: &str| {
            schema.field_with_name(name).is_ok_and(|field| matches!(field.data_type(), Dictionary(..)))
        };
        let mut metadata = file.metadata.clone();
        if schema.fields().iter().any(|field| is_coded(field.name())) {
            let options = ArrowReaderOptions::new().with_schema(batch::coded(file.schema(), is_coded));
            metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
                .map_err(|error| file.damaged(error))?;
        }
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), metadata)
            .with_projection(ProjectionMask::roots(file.metadata.parquet_schema(), stored))
            .with_row_groups(vec![self.index])
            .with_batch_size(batch_rows);
        if let Some(wanted) = wanted {
            // A batch takes the memory of its full size, however few rows it gets.
            builder =
                builder.with_batch_size(batch_rows.min(wanted.row_count()).max(1)).with_row_selection(wanted);
        }
        let mut reader = Some(builder.build().map_err(|error| file.damaged(error))?);
        Ok(std::iter::from_fn(move || {
            // The decoder asserts on some damaged pages, and the error must still name the file.
            let rows = match catch_unwind(AssertUnwindSafe(|| reader.as_mut()?.next())) {
                Ok(rows) => rows?.map_err(Into::into).and_then(|rows| {
                    batch::padded(&rows, &schema, |name| lenient || OPTIONAL.contains(&name))
                }),
                Err(_) => Err(ParquetError::General("a page cannot be decoded".into()).into()),
            };
            reader.take_if(|_| rows.is_err());
            Some(rows.map_err(|error| file.damaged(error)))
        }))
    }
}

/// A stretch of a file.
#[derive(Clone)]
struct Fetched {
    start: u64,
    bytes: Bytes,
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Fetched {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        self.get_bytes(start, self.len().saturating_sub(start) as usize).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        match start.checked_sub(self.start) {
            Some(offset) => self.bytes.get_bytes(offset, length),
            None => Err(ParquetError::General("a page lies outside its row group".into())),
        }
    }
}

impl PruningStatistics for ParquetFile {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.converter(column)?.row_group_mins(self.metadata.metadata().row_groups()).ok()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.converter(column)?.row_group_maxes(self.metadata.metadata().row_groups()).ok()
    }

    fn num_containers(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        let converter = self.converter(column)?.with_missing_null_counts_as_zero(false);
        Some(Arc::new(converter.row_group_null_counts(self.metadata.metadata().row_groups()).ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let groups = self.metadata.metadata().row_groups().iter();
        Some(Arc::new(UInt64Array::from_iter_values(groups.map(|group| group.num_rows() as u64))))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;
    use arrow::datatypes::DataType::Int64;
    use datafusion::prelude::{Expr, ident, lit};
    use object_store::memory::InMemory;

    use super::*;
    use crate::store::Reader;
    use crate::store::writer::ParquetWriter;

    /// Three row groups, of which the first has no position, and the last lacks one.
    async fn positions() -> ParquetFile {
        let values = (0..48).map(|row| (16..47).contains(&row).then_some(row));
        let schema = columns(&[("position", Int64)]);
        let rows = RecordBatch::try_new(schema.clone(), vec![Arc::new(Int64Array::from_iter(values))]);
        let part = ParquetWriter::encode(schema, &rows.unwrap()).unwrap();
        Reader::new(Arc::new(InMemory::new()), 0).open(&part).await.unwrap()
    }

    fn passing(file: &ParquetFile, filter: Expr) -> Selection {
        let predicate = Some(Predicate::new(filter, file.schema()).unwrap());
        Selection { predicate, ..Selection::all(file.schema()) }
    }

    #[tokio::test]
    async fn a_row_group_is_skipped_by_its_count_of_nulls() {
        let file = positions().await;
        assert_eq!(file.candidates(&passing(&file, ident("position").is_not_null())), [1, 2]);
        assert_eq!(file.candidates(&passing(&file, ident("position").is_null())), [0, 2]);
    }

    #[tokio::test]
    async fn only_a_hint_is_dropped_and_only_where_most_rows_pass() {
        let file = positions().await;
        let exact = passing(&file, (ident("position") % lit(30i64)).gt(lit(5i64)));
        let hinted = Selection { predicate: exact.predicate.clone().map(Predicate::hint), ..exact.clone() };
        for (selection, expected) in [(exact, [14, 11]), (hinted, [16, 11])] {
            let sizes = file.scan(&selection, 100).map_ok(|rows| rows.num_rows());
            assert_eq!(sizes.try_collect::<Vec<_>>().await.unwrap(), expected);
        }
    }

    #[test]
    fn a_request_joins_only_neighbours_and_keeps_its_size() {
        let extents = [(0, 4..10), (1, 12..20), (2, 20..30), (3, 30..34), (5, 40..42)];
        assert_eq!(requests(extents.into_iter(), 25), [(0..2, 4..20), (2..4, 20..34), (5..6, 40..42)]);
    }
}
