//! The outcome index. A stored row has a case, an outcome, and the [launches](super::launch_set) that gave it:
//!
//! ```text
//!   case  outcome  retries   launches 0 to 11
//!   1a    pass     0         1111 1111 1111
//!   1a    pass     1         0010 0000 0000
//!   1a    fail     0         0000 0000 0100
//! ```
//!
//! Where two rows of a case have one launch, the later stands. So a re-run changes a run by adding a row,
//! and the commonest outcome needs no holes, which would compress badly. A row that is `kept` has runs
//! whose attempts have expired, which only scores and verdicts still read.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Int32Array, RecordBatch, RecordBatchOptions,
    UInt32Array,
};
use arrow::compute::take;
use arrow::datatypes::DataType::{BinaryView, Boolean, Int32, Utf8View};
use arrow::datatypes::{Int32Type, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use datafusion::common::HashMap;
use futures::{StreamExt, TryStreamExt, stream};

use super::launch_set::StoredSet;
use super::{LaunchIndex, LaunchSet, Merge};
use crate::schema::columns;
use crate::sizes::{CHUNK_ROWS, WIDE_CHUNK_ROWS};
use crate::store::{Batches, Keys, ParquetFile, Selection};
use crate::{Result, batch};

/// The bytes of bits that one file may add to a chunk.
const CHUNK_BYTES: usize = 32 << 20;

/// A case's outcomes are listed for this many bytes of launches at a time.
const BLOCK_BYTES: usize = 128;

/// One run: the stored row that has its outcome, and the number of its launch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run {
    pub(crate) row: u32,
    pub(crate) launch: u32,
}

/// The stored rows of some whole cases.
pub(crate) struct Outcomes {
    pub(crate) rows: RecordBatch,
    kept: BooleanArray,
    skipped: Int32Array,
    bits: BinaryViewArray,
}

impl Outcomes {
    /// Change it with the stored form. A build that has another then makes the index anew, and never misreads it.
    pub(crate) const FORM: &str = "bits or lists";

    /// `rows` are in order of case.
    pub(crate) fn new(rows: RecordBatch) -> Self {
        let (skipped, bits) =
            (rows["skipped_bytes"].as_primitive::<Int32Type>(), rows["launches"].as_binary_view());
        Self { kept: rows["kept"].as_boolean().clone(), skipped: skipped.clone(), bits: bits.clone(), rows }
    }

    /// The stored columns that give these columns of runs.
    pub(crate) fn stored(runs: &Schema) -> SchemaRef {
        let own = batch::only(runs, |name| {
            !LaunchIndex::gives(name) && !matches!(name, "launch_id" | "environment")
        });
        batch::joined(
            &own,
            &columns(&[
                ("case_id", Utf8View),
                ("kept", Boolean),
                ("skipped_bytes", Int32),
                ("launches", BinaryView),
            ]),
        )
    }

    /// These `runs`, marked as `kept` or not.
    pub(crate) fn marked(runs: &RecordBatch, kept: bool) -> Result<RecordBatch> {
        batch::with(runs, "kept", BooleanArray::from(vec![kept; runs.num_rows()]))
    }

    pub(crate) fn is_kept(&self, row: usize) -> bool {
        self.kept.value(row)
    }

    /// Each of the marked `runs`, which are in order of case, as the outcome in a set of launches.
    pub(crate) fn of(runs: &RecordBatch, sets: &[LaunchSet]) -> Result<Self> {
        let (skipped, bits): (Vec<_>, Vec<_>) = sets.iter().map(LaunchSet::stored).unzip();
        let (skipped, bits) = (Int32Array::from(skipped), BinaryViewArray::from_iter_values(bits));
        let rows = batch::with(&batch::with(runs, "skipped_bytes", skipped)?, "launches", bits)?;
        batch::conform(&rows, &Self::stored(runs.schema_ref())).map(Self::new)
    }

    /// The sources for a [`Merge`] of these files, which must be in the order of their making.
    pub(crate) fn sources(
        files: &[ParquetFile],
        launches: &LaunchIndex,
        columns: &SchemaRef,
        keys: &Keys,
    ) -> Vec<(Batches, usize)> {
        let share = WIDE_CHUNK_ROWS.min(CHUNK_BYTES / (1 + launches.len() / 8));
        files
            .iter()
            .map(|file| (file.scan(&Selection::of_cases(columns, keys.clone()), share), share))
            .collect()
    }

    /// The rows of each case.
    pub(crate) fn cases(&self) -> Vec<Range<usize>> {
        batch::stretches(batch::text(&self.rows, "case_id"))
    }

    pub(crate) fn launches(&self, row: usize) -> StoredSet<'_> {
        StoredSet::new(self.skipped.is_valid(row).then(|| self.skipped.value(row)), self.bits.value(row))
    }

    /// The same runs, with one row for each distinct outcome of a case. The commonest is first, with every launch.
    pub(crate) fn merged(&self) -> Result<RecordBatch> {
        let cases = self.cases();
        if cases.len() == self.rows.num_rows() {
            return Ok(self.rows.clone());
        }
        let is_outcome =
            |name: &str| !matches!(name, "case_id" | "suite" | "name" | "skipped_bytes" | "launches");
        let outcomes = batch::conform(&self.rows, &batch::only(self.rows.schema_ref(), is_outcome))?;
        let fields = outcomes.columns().iter().map(|column| SortField::new(column.data_type().clone()));
        let outcomes = RowConverter::new(fields.collect())?.convert_columns(outcomes.columns())?;

        let (mut kept, mut sets, mut places) = (Vec::new(), Vec::<LaunchSet>::new(), HashMap::new());
        for case in cases {
            let (first, mut taken) = (sets.len(), LaunchSet::default());
            places.clear();
            for row in case.rev() {
                let LaunchSet { skipped, bytes } = self.launches(row).bits();
                let taken = taken.bytes_at(skipped, bytes.len());
                if bytes.iter().zip(&*taken).all(|(own, taken)| own & !taken == 0) {
                    continue;
                }
                let place = *places.entry(outcomes.row(row)).or_insert_with(|| {
                    kept.push(row as u32);
                    sets.push(LaunchSet::default());
                    sets.len() - 1
                });
                for ((merged, own), taken) in
                    sets[place].bytes_at(skipped, bytes.len()).iter_mut().zip(&*bytes).zip(taken)
                {
                    *merged |= own & !*taken;
                    *taken |= own;
                }
            }
            if let Some(commonest) = (first..sets.len()).max_by_key(|&at| sets[at].len()) {
                sets[commonest] = taken;
                sets.swap(first, commonest);
                kept.swap(first, commonest);
            }
        }
        Ok(Self::of(&batch::pick(&self.rows, &kept)?, &sets)?.rows)
    }

    /// A row for each of the `runs`, with those of the `wanted` columns that an outcome or a launch has.
    pub(crate) fn gather(
        &self,
        launches: &LaunchIndex,
        runs: &[Run],
        wanted: impl Fn(&str) -> bool,
    ) -> Result<RecordBatch> {
        let (mut fields, mut columns) = (Vec::new(), Vec::<ArrayRef>::new());
        let rows = UInt32Array::from_iter_values(runs.iter().map(|run| run.row));
        let numbers = UInt32Array::from_iter_values(runs.iter().map(|run| run.launch));
        for (table, indices) in [(&self.rows, rows), (&launches.rows, numbers)] {
            for (field, column) in table.schema_ref().fields().iter().zip(table.columns()) {
                if wanted(field.name()) {
                    fields.push(field.clone());
                    columns.push(take(column, &indices, None)?);
                }
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(runs.len()));
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
    }
}

/// Finds the runs of one case after another. It never lists the bits of a case's first row, which has most,
/// and lists the others only as far back as it is asked, so an upload does not pay for old failures.
pub(crate) struct CaseRuns<'a> {
    outcomes: &'a Outcomes,
    /// The first row, and its launches if they are bits.
    first: (u32, LaunchSet<&'a [u8]>),
    /// The rows to list.
    rows: Range<usize>,
    /// By launch, the row after the last of those that has it. Earlier cases leave lesser rows.
    ends: Vec<Cell<u32>>,
    /// The first byte of launches that `ends` has for this case.
    listed: Cell<usize>,
}

impl<'a> CaseRuns<'a> {
    pub(crate) fn new(outcomes: &'a Outcomes, launches: &LaunchIndex) -> Self {
        let ends = vec![Cell::new(0); launches.len()];
        Self { outcomes, first: Default::default(), rows: 0..0, ends, listed: Cell::new(0) }
    }

    /// Goes on to the case with these `rows`, which lie after the last one's.
    pub(crate) fn turn_to(&mut self, rows: Range<usize>) {
        (self.first, self.rows) = match self.outcomes.launches(rows.start) {
            StoredSet::Bits(bits) => ((rows.start as u32, bits), rows.start + 1..rows.end),
            StoredSet::List(_) => ((rows.start as u32, LaunchSet::default()), rows),
        };
        self.listed.set(self.ends.len().div_ceil(8));
    }

    #[cold]
    fn list_back_to(&self, byte: usize) {
        let first = byte.saturating_sub(BLOCK_BYTES);
        let bytes = first..self.listed.replace(first);
        for row in self.rows.clone() {
            let launches = self.outcomes.launches(row).within(bytes.clone());
            launches.for_each(|launch| self.ends[launch as usize].set(row as u32 + 1));
        }
    }

    #[inline]
    pub(crate) fn at(&self, launch: u32) -> Option<Run> {
        if (launch as usize / 8) < self.listed.get() {
            self.list_back_to(launch as usize / 8);
        }
        let ((first, bits), end) = (self.first, self.ends[launch as usize].get());
        (end > first || bits.contains(launch)).then(|| Run { row: end.max(first + 1) - 1, launch })
    }

    /// The case's runs in these `launches`, from the last to the first.
    pub(crate) fn newest_first<'b>(&'b self, launches: &'b [u32]) -> impl Iterator<Item = Run> + 'b {
        launches.iter().rev().filter_map(|&launch| self.at(launch))
    }
}

/// The selected runs, by case and then by time. It may give some that fail the predicate.
pub(super) fn scan(
    files: &[ParquetFile],
    launches: Arc<LaunchIndex>,
    newest: Option<usize>,
    Selection { columns, keys, predicate, .. }: Selection,
) -> Result<Batches> {
    let tested = predicate.iter().fold(columns.clone(), |all, test| batch::joined(&all, test.columns()));
    let stored = Outcomes::stored(&tested);
    let passing =
        move |rows: &RecordBatch| predicate.as_ref().map(|test| test.partial_mask(rows)).transpose();
    let passes =
        |mask: &Option<BooleanArray>, row: u32| mask.as_ref().is_none_or(|mask| mask.value(row as usize));
    let chosen = passing(&launches.rows)?;
    let wanted: Arc<[u32]> = match newest {
        Some(_) => launches.scored.as_slice().into(),
        None => launches.order.iter().copied().filter(|&launch| passes(&chosen, launch)).collect(),
    };
    let chunks = Merge::new(Outcomes::sources(files, &launches, &stored, &keys)).rows(stored);
    let runs = chunks.map(move |rows| {
        let (launches, columns, wanted, outcomes) =
            (launches.clone(), columns.clone(), wanted.clone(), Outcomes::new(rows?));
        let (mut chosen, mut cases) = (passing(&outcomes.rows)?, outcomes.cases());
        if newest.is_none() {
            let is_wanted = |row| passes(&chosen, row as u32) && !outcomes.is_kept(row);
            chosen = Some(batch::mask(outcomes.rows.num_rows(), is_wanted));
        }
        cases.retain(|rows| rows.clone().any(|row| passes(&chosen, row as u32)));
        let mut cases = cases.into_iter().peekable();
        Result::<_>::Ok(stream::iter(std::iter::from_fn(move || {
            cases.peek()?;
            let (mut case, mut runs) = (CaseRuns::new(&outcomes, &launches), Vec::new());
            while let Some(rows) = cases.next_if(|_| runs.len() < CHUNK_ROWS) {
                let first = runs.len();
                case.turn_to(rows);
                runs.extend(
                    case.newest_first(&wanted)
                        .take(newest.unwrap_or(usize::MAX))
                        .filter(|run| passes(&chosen, run.row)),
                );
                runs[first..].reverse();
            }
            Some(outcomes.gather(&launches, &runs, |name| batch::has(&columns, name)))
        })))
    });
    Ok(runs.try_flatten().boxed())
}
