//! The scan operator: one partition for each range of cases, sorted by case.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, ScalarValue, SplitPoint, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{EquivalenceProperties, LexOrdering, PhysicalSortExpr, RangePartitioning};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties, StatisticsArgs,
};
use futures::{TryStreamExt, stream};
use tokio::sync::{OnceCell, watch};

use super::{Files, Opened, StoredTable};
use crate::batch;
use crate::sizes::CHUNK_ROWS;
use crate::store::{KeySet, Keys, Predicate, Selection};

/// About how many rows one case has, for planning.
const ROWS_PER_CASE: u64 = 1_000;

/// Reads a [`StoredTable`]. If its files are sorted by case, partition `i` of `n` has the `i`th range
/// of case ids in order, and the plan says so: no later operator needs to shuffle or sort by case.
///
/// ```text
///   file 1: 1a 1a 9c     file 2: 1a 4f 9c e0      partition 0: 1a 1a 1a 4f     partition 1: 9c 9c e0
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ScanExec {
    table: StoredTable,
    filters: Vec<Expr>,
    selection: Selection,
    rows: u64,
    is_ordered: bool,
    properties: Arc<PlanProperties>,
    opened: Arc<OnceCell<Opened>>,
    joined: Vec<JoinedCases>,
}

/// The cases that a join can match, once it knows them all.
#[derive(Debug, Clone, Default)]
pub(crate) struct JoinedCases(watch::Sender<Option<KeySet>>);

impl JoinedCases {
    pub(crate) fn set(&self, cases: Option<KeySet>) {
        self.0.send_replace(cases);
    }
}

impl ScanExec {
    /// A scan of these `columns`, in up to `partitions` parts. It may leave out rows that fail `filters`.
    pub fn try_new(
        table: StoredTable,
        columns: SchemaRef,
        filters: Vec<Expr>,
        partitions: usize,
    ) -> Result<Self> {
        let by_case = table.files.is_by_case();
        let (mut keys, mut others) = (Keys::default(), Vec::new());
        for filter in &filters {
            match named_cases(filter).filter(|_| by_case) {
                Some(cases) => keys = keys.among(&cases.into()),
                None if table.files.can_filter(filter) => {
                    others.extend(
                        Some(filter.clone())
                            .filter(|filter| !filter.is_volatile() && filter.any_column_refs()),
                    );
                }
                None => {}
            }
        }
        // A filter that cannot run here, such as one with a subquery, still runs above the scan.
        let predicate = conjunction(others).and_then(|filter| Predicate::new(filter, &table.schema).ok());
        let predicate = predicate.map(Predicate::hint);
        let rows = table
            .files
            .rows()
            .min(keys.only.as_ref().map_or(u64::MAX, |only| only.len() as u64 * ROWS_PER_CASE));
        let partitions = if by_case && rows > CHUNK_ROWS as u64 { partitions } else { 1 };

        let mut equivalences = EquivalenceProperties::new(columns.clone());
        let mut partitioning = Partitioning::UnknownPartitioning(partitions);
        if by_case && batch::has(&columns, "case_id") {
            let order = PhysicalSortExpr::new(col("case_id", &columns)?, SortOptions::new(false, false));
            equivalences.add_ordering([order.clone()]);
            let edges = (1..partitions).map(|index| {
                let edge = ScalarValue::from(Keys::split_point(index, partitions));
                Ok(SplitPoint::new(vec![edge.cast_to(&DataType::Utf8View)?]))
            });
            if partitions > 1 {
                let ranges =
                    RangePartitioning::try_new(LexOrdering::from([order]), edges.collect::<Result<_>>()?)?;
                partitioning = Partitioning::Range(ranges);
            }
        }
        let properties =
            PlanProperties::new(equivalences, partitioning, EmissionType::Incremental, Boundedness::Bounded)
                .with_scheduling_type(SchedulingType::Cooperative);
        let selection = Selection { keys, predicate, lenient: table.lenient, ..Selection::all(&columns) };
        let (properties, opened) = (Arc::new(properties), Arc::default());
        Ok(Self { table, filters, selection, rows, is_ordered: true, properties, opened, joined: Vec::new() })
    }

    /// The same partitions, each in no order. It is quicker, for a plan that needs none.
    pub fn unordered(&self) -> Self {
        let unsorted = EquivalenceProperties::new(self.schema());
        let properties = Arc::new(self.properties.as_ref().clone().with_eq_properties(unsorted));
        Self { is_ordered: false, properties, ..self.clone() }
    }

    /// A scan of only the `cases` that a join finds, if it joins on this `column` of ids and the table is large.
    pub(crate) fn joined(&self, column: usize, cases: &JoinedCases) -> Option<Self> {
        let is_key = self.table.files.is_by_case() && self.schema().field(column).name() == "case_id";
        (is_key && self.rows > 4 * CHUNK_ROWS as u64).then(|| Self {
            joined: [&self.joined[..], std::slice::from_ref(cases)].concat(),
            ..self.clone()
        })
    }

    /// The table that is read.
    pub fn table(&self) -> &StoredTable {
        &self.table
    }

    /// The filters that it was given.
    pub fn filters(&self) -> &[Expr] {
        &self.filters
    }
}

/// The cases that alone can pass `filter`, if it names them.
pub(crate) fn named_cases(filter: &Expr) -> Option<BTreeSet<String>> {
    let is_key = |side: &Expr| side.try_as_col().is_some_and(|column| column.name == "case_id");
    let text = |side: &Expr| Some(side.as_literal()?.try_as_str()??.to_owned());
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_key(left) => {
            Some([text(right)?].into())
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(&named_cases(left)? | &named_cases(right)?)
        }
        Expr::InList(InList { expr, list, negated: false }) if is_key(expr) => {
            list.iter().map(text).collect()
        }
        _ => None,
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let columns: Vec<_> =
            self.selection.columns.fields().iter().map(|field| field.name().as_str()).collect();
        let (files, partitioning) = (self.table.files.parts().count(), &self.properties.partitioning);
        write!(
            out,
            "ScanExec: files={files}, partitioning={partitioning}, columns=[{}]",
            columns.join(", ")
        )?;
        if let Files::Slowing { .. } = self.table.files {
            out.write_str(", only tracks that may have slowed")?;
        }
        self.selection.keys.only.iter().try_for_each(|only| write!(out, ", cases={}", only.len()))
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        // Never exact: `count(*)` must read the files, and not the manifest.
        let rows = Precision::Inexact(self.rows as usize);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (table, opened, mut selection) =
            (self.table.clone(), self.opened.clone(), self.selection.clone());
        selection.keys = selection.keys.part(partition, self.properties.partitioning.partition_count());
        let read = if self.is_ordered { Opened::read } else { Opened::read_unordered };
        // A join reads its sides in turn. Opening at once lets their requests overlap.
        let tested = selection
            .predicate
            .iter()
            .fold(selection.columns.clone(), |all, test| batch::joined(&all, test.columns()));
        let opening = SpawnedTask::spawn(async move {
            opened.get_or_try_init(|| table.files.open(&table.reader, &tested)).await.cloned()
        });
        let joined = self.joined.clone();
        let rows = stream::once(async move {
            let files = opening.join_unwind().await??;
            for cases in joined.iter().filter_map(|cases| cases.0.borrow().clone()) {
                selection.keys = selection.keys.among(&cases);
            }
            crate::Result::<_>::Ok(read(&files, selection))
        });
        let rows = rows.try_flatten();
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            rows.map_err(DataFusionError::from),
        ))))
    }
}
