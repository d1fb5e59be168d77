//! Windows on a chunk: finds its partitions, sorts those that need it, and runs each function.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{LexicographicalComparator, SortColumn, cast};
use arrow::datatypes::{DataType, Int64Type, Schema};
use datafusion::common::Result;
use datafusion::physical_plan::{PhysicalExpr, WindowExpr};

use super::aggregate::evaluate;
use super::frames::Partitions;
use super::functions::WindowFunction;
use super::grouping::{Groups, is_groupable};
use crate::batch;

#[derive(Debug)]
pub(super) struct Windows {
    pub(super) functions: Vec<WindowFunction>,
}

impl Windows {
    pub(super) fn recognize(calls: &[Arc<dyn WindowExpr>], input: &Schema) -> Option<Self> {
        let first = calls.first()?;
        let same_window = |call: &Arc<dyn WindowExpr>| {
            call.partition_by() == first.partition_by() && call.order_by() == first.order_by()
        };
        let groupable =
            |key: &Arc<dyn PhysicalExpr>| key.data_type(input).is_ok_and(|kind| is_groupable(&kind));
        if !calls.iter().all(same_window) || !first.partition_by().iter().all(groupable) {
            return None;
        }
        let functions = calls.iter().map(|call| WindowFunction::recognize(call, input));
        Some(Self { functions: functions.collect::<Option<_>>()? })
    }

    pub(super) fn keys(&self) -> &[Arc<dyn PhysicalExpr>] {
        self.functions[0].call.partition_by()
    }

    /// The rows in the window's order, then each function's results. `within` are the stretches of
    /// equal values of the key `sorted`.
    pub(super) fn complete(
        &self,
        rows: &RecordBatch,
        within: &[Range<usize>],
        sorted: Option<&Arc<dyn PhysicalExpr>>,
    ) -> Result<Vec<ArrayRef>> {
        let others = self.keys().iter().filter(|key| Some(*key) != sorted).map(|key| evaluate(key, rows));
        let (mut order, ranges) = match others.collect::<Result<Vec<_>>>()? {
            others if others.is_empty() => ((0..rows.num_rows() as u32).collect(), within.to_vec()),
            others => gathered(&Groups::new(within, &others)?),
        };
        let comparator = Comparator::new(&self.functions[0].call.order_by_columns(rows)?)?;
        for range in &ranges {
            comparator.sort(&mut order[range.clone()]);
        }
        let mut peers = Vec::new();
        for range in ranges.iter().filter(|_| self.functions.iter().any(WindowFunction::needs_peers)) {
            let equal = order[range.clone()].chunk_by(|&a, &b| comparator.compare(a, b).is_eq());
            for same in equal {
                let start = peers.last().map_or(0, |last: &Range<usize>| last.end);
                peers.push(start..start + same.len());
            }
        }
        let (rows, mut partitions) = (batch::pick(rows, &order)?, Partitions::new(ranges, peers));
        if self.functions.iter().any(WindowFunction::needs_keys) {
            partitions.keys = ascending_keys(&self.functions[0].call.order_by_columns(&rows)?[0]);
        }
        let results = self.functions.iter().map(|function| function.evaluate(&rows, &mut partitions));
        rows.columns().iter().cloned().map(Ok).chain(results).collect()
    }
}

fn ascending_keys(SortColumn { values, options }: &SortColumn) -> Vec<i128> {
    let options = options.unwrap_or_default();
    let (sign, null) =
        (if options.descending { -1 } else { 1 }, if options.nulls_first { -1 << 100 } else { 1 << 100 });
    values
        .as_primitive::<Int64Type>()
        .iter()
        .map(|key| key.map_or(null, |key| sign * i128::from(key)))
        .collect()
}

/// The rows group by group, and where each group then lies.
fn gathered(groups: &Groups) -> (Vec<u32>, Vec<Range<usize>>) {
    let mut end = 0;
    let ranges = groups.sizes().into_iter().map(|size| {
        end += size as usize;
        end - size as usize..end
    });
    let ranges: Vec<_> = ranges.collect();
    let (mut next, mut order): (Vec<_>, _) = (ranges.iter().map(|range| range.start).collect(), vec![0; end]);
    for (row, &group) in groups.of_row.iter().enumerate() {
        order[next[group as usize]] = row as u32;
        next[group as usize] += 1;
    }
    (order, ranges)
}

struct Comparator {
    /// The first key, if it is a time or an integer. It settles nearly every comparison.
    leading: Option<(arrow::buffer::ScalarBuffer<i64>, bool)>,
    all: LexicographicalComparator,
}

impl Comparator {
    fn new(keys: &[SortColumn]) -> Result<Self> {
        let is_plain = |key: &&SortColumn| {
            matches!(key.values.data_type(), DataType::Timestamp(..) | DataType::Int64)
                && key.values.null_count() == 0
        };
        let leading = keys.first().filter(is_plain).map(|key| {
            let numbers = cast(&key.values, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone();
            Result::<_>::Ok((numbers, key.options.is_some_and(|options| options.descending)))
        });
        Ok(Self { leading: leading.transpose()?, all: LexicographicalComparator::try_new(keys)? })
    }

    /// Stored runs are in order but for shards that started a little apart, and an insertion sort
    /// repairs that in one pass.
    fn sort(&self, rows: &mut [u32]) {
        if rows.len() > 1 && self.compare(rows[0], rows[rows.len() - 1]).is_gt() {
            rows.reverse();
        }
        let mut moves_left = 4 * rows.len();
        for next in 1..rows.len() {
            let (row, mut place) = (rows[next], next);
            while place > 0 && self.compare(rows[place - 1], row).is_gt() {
                rows[place] = rows[place - 1];
                place -= 1;
            }
            rows[place] = row;
            match moves_left.checked_sub(next - place) {
                Some(left) => moves_left = left,
                None => return rows.sort_by(|&a, &b| self.compare(a, b)),
            }
        }
    }

    #[inline]
    fn compare(&self, a: u32, b: u32) -> Ordering {
        let (a, b) = (a as usize, b as usize);
        let leading = match &self.leading {
            Some((numbers, false)) => numbers[a].cmp(&numbers[b]),
            Some((numbers, true)) => numbers[b].cmp(&numbers[a]),
            None => Ordering::Equal,
        };
        leading.then_with(|| self.all.compare(a, b))
    }
}
