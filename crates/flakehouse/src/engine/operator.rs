//! The operator that runs a `GROUP BY` or a window on one chunk of whole keys at a time.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::{SortOptions, concat_batches};
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, Statistics, internal_datafusion_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionMapping;
use datafusion::physical_expr::{
    AcrossPartitions, EquivalenceProperties, LexOrdering, OrderingRequirements, PhysicalSortExpr,
};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PhysicalExpr, PlanProperties, StatisticsArgs,
    apply_expression_roots,
};
use futures::{TryStreamExt, stream};

use super::aggregate::{Aggregation, Partial};
use super::grouping::stretches;
use super::window::Windows;
use crate::scan::{ComputedExec, ScanExec};
use crate::sizes::CHUNK_ROWS;

pub(super) type Plan = Arc<dyn ExecutionPlan>;
type Expression = Arc<dyn PhysicalExpr>;

pub(super) fn scans_ours(plan: &Plan) -> Result<bool> {
    plan.exists(|node| Ok(node.is::<ScanExec>() || node.is::<ComputedExec>()))
}

/// What a partial aggregation holds before it hands its groups on.
const PARTIAL_BYTES: usize = 32 << 20;

#[derive(Debug, Clone)]
pub(super) enum Work {
    Windows(Arc<Windows>),
    Groups(Arc<Aggregation>),
    /// The first phase of a `GROUP BY` that lacks the sorted key.
    PartialGroups(Arc<Aggregation>),
}

impl Work {
    pub(super) fn recognize(node: &Plan) -> Option<Self> {
        if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
            let aggregation = || Aggregation::recognize(aggregate).map(Arc::new);
            return match aggregate.mode() {
                AggregateMode::Partial => aggregation().map(Self::PartialGroups),
                AggregateMode::Single => aggregation().map(Self::Groups),
                _ => None,
            };
        }
        let bounded = node.downcast_ref().map(BoundedWindowAggExec::window_expr);
        let calls = bounded.or_else(|| node.downcast_ref().map(WindowAggExec::window_expr))?;
        Some(Self::Windows(Windows::recognize(calls, &node.children()[0].schema())?.into()))
    }

    pub(super) fn keys(&self) -> Vec<Expression> {
        match self {
            Self::Windows(windows) => windows.keys().to_vec(),
            Self::Groups(groups) | Self::PartialGroups(groups) => groups.by.input_exprs(),
        }
    }
}

/// A `GROUP BY` or a window over input that is sorted and partitioned by one of its keys, such as
/// `case_id`. It needs no order among a key's rows, and gives none but that of the key.
///
/// ```text
///   batches:  a a b | b b c | d d      chunks:  a a b b b | c d d
/// ```
///
/// Each chunk is grouped or sorted by itself, so memory does not grow with the input.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SortedExec {
    pub(super) input: Plan,
    pub(super) work: Work,
    /// Without one, the whole input is one chunk, unless the work is partial.
    key: Option<Column>,
    /// A filter has fixed the key. Later rewrites of the plan may lose that fact, so no order is asked for.
    is_fixed: bool,
    properties: Arc<PlanProperties>,
}

pub(super) fn ascending(key: &Column) -> PhysicalSortExpr {
    PhysicalSortExpr::new(Arc::new(key.clone()), SortOptions::new(false, false))
}

impl SortedExec {
    pub(super) fn try_new(work: Work, key: Option<Column>, input: Plan, schema: SchemaRef) -> Result<Self> {
        let mut equivalences = EquivalenceProperties::new(schema.clone());
        let mut partitioning =
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        match (&work, &key) {
            (Work::Windows(_), Some(key)) => {
                equivalences.add_ordering([ascending(key)]);
                partitioning = input.output_partitioning().clone();
            }
            (Work::Groups(groups), Some(key)) => {
                let place =
                    groups.by.input_exprs().iter().position(|other| other.downcast_ref() == Some(key));
                equivalences.add_orderings(
                    place.map(|place| [ascending(&Column::new(schema.field(place).name(), place))]),
                );
                let mapping = ProjectionMapping::try_new(groups.by.expr().to_vec(), &input.schema())?;
                partitioning = input.output_partitioning().project(&mapping, input.equivalence_properties());
            }
            _ => {}
        }
        let emission = if key.is_some() { EmissionType::Incremental } else { EmissionType::Final };
        let properties = PlanProperties::new(equivalences, partitioning, emission, input.boundedness());
        let is_constant = |key: &Column| {
            input.equivalence_properties().is_expr_constant(&(Arc::new(key.clone()) as Expression))
        };
        let is_fixed = matches!(key.as_ref().and_then(is_constant), Some(AcrossPartitions::Uniform(_)));
        Ok(Self { input, work, key, is_fixed, properties: Arc::new(properties) })
    }

    /// The place of the sorted key among the input's columns.
    pub fn key(&self) -> Option<usize> {
        self.key.as_ref().map(Column::index)
    }

    /// DataFusion's operator for the same work, over no rows. It can be sent to a cluster, where
    /// [`Self::in_place_of`] turns it back.
    pub fn general(&self) -> Result<Arc<dyn ExecutionPlan>> {
        let (schema, nothing) = (self.input.schema(), Arc::new(EmptyExec::new(self.input.schema())));
        let (mode, groups) = match &self.work {
            Work::Windows(windows) => {
                let calls = windows.functions.iter().map(|function| function.call.clone());
                return Ok(Arc::new(WindowAggExec::try_new(calls.collect(), nothing, false)?));
            }
            Work::Groups(groups) => (AggregateMode::Single, groups),
            Work::PartialGroups(groups) => (AggregateMode::Partial, groups),
        };
        let (calls, filters) =
            groups.functions.iter().map(|function| (function.call.clone(), function.filter.clone())).unzip();
        Ok(Arc::new(AggregateExec::try_new(mode, groups.by.clone(), calls, filters, nothing, schema)?))
    }

    /// The operator that [`Self::general`] and [`Self::key`] describe, over `input`.
    pub fn in_place_of(
        general: &Arc<dyn ExecutionPlan>,
        key: Option<usize>,
        input: Arc<dyn ExecutionPlan>,
    ) -> Result<Self> {
        let work = Work::recognize(general)
            .ok_or_else(|| internal_datafusion_err!("{} is not sorted work", general.name()))?;
        let key = key.map(|place| Column::new(input.schema().field(place).name(), place));
        Self::try_new(work, key, input, general.schema())
    }

    fn compute(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let all = 0..rows.num_rows();
        let within = self.key.as_ref().map_or(Ok(vec![all]), |key| stretches(rows.column(key.index())))?;
        let key = self.key.clone().map(|key| Arc::new(key) as Expression);
        self.output(match &self.work {
            Work::Windows(windows) => windows.complete(rows, &within, key.as_ref())?,
            Work::Groups(groups) | Work::PartialGroups(groups) => {
                groups.complete(rows, &within, key.as_ref())?
            }
        })
    }

    fn output(&self, columns: Vec<arrow::array::ArrayRef>) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_match_field_names(false);
        Ok(RecordBatch::try_new_with_options(self.schema(), columns, &options)?)
    }
}

/// One partition's input, as it is consumed.
struct Consumer {
    operator: SortedExec,
    input: Option<SendableRecordBatchStream>,
    /// The start of the next chunk.
    held: Option<RecordBatch>,
    memory: MemoryReservation,
}

impl Consumer {
    async fn read(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(input) = &mut self.input {
            match input.try_next().await? {
                Some(rows) if rows.num_rows() == 0 => {}
                Some(rows) => return Ok(Some(rows)),
                None => self.input = None,
            }
        }
        Ok(None)
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Work::PartialGroups(groups) = self.operator.work.clone() else {
            return self.chunk().await?.map(|rows| self.operator.compute(&rows)).transpose();
        };
        let mut partial = Partial::new(&groups, &self.operator.input.schema())?;
        while let Some(rows) = self.read().await? {
            partial.update(&groups, &rows)?;
            if partial.bytes() > PARTIAL_BYTES || self.memory.try_resize(partial.bytes()).is_err() {
                break;
            }
        }
        self.memory.free();
        (!partial.is_empty()).then(|| self.operator.output(partial.finish()?)).transpose()
    }

    /// The next rows, up to the end of a key. A batch that ends with its key is passed on uncopied.
    async fn chunk(&mut self) -> Result<Option<RecordBatch>> {
        let mut batches = Vec::from_iter(self.held.take());
        let mut rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        while let Some(next) = self.read().await? {
            let mut wanted = next.num_rows();
            if let Some((key, last)) =
                self.operator.key().zip(batches.last()).filter(|_| rows >= CHUNK_ROWS / 4)
            {
                let (ours, theirs) = (last.column(key), next.column(key));
                let goes_on = ScalarValue::try_from_array(ours, ours.len() - 1)?.eq_array(theirs, 0)?;
                wanted = if goes_on { stretches(theirs)?[0].end } else { 0 };
            }
            batches.extend((wanted > 0).then(|| next.slice(0, wanted)));
            rows += wanted;
            // Text lies in pages that many batches share, so a value counts as its view.
            self.memory.try_resize(rows * self.operator.schema().fields().len() * 16)?;
            if wanted < next.num_rows() {
                self.held = Some(next.slice(wanted, next.num_rows() - wanted));
                break;
            }
        }
        Ok(match batches.len() {
            0 | 1 => batches.pop(),
            _ => Some(concat_batches(&self.operator.input.schema(), &batches)?),
        })
    }
}

impl DisplayAs for SortedExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let work = match self.work {
            Work::Windows(_) => "windows",
            Work::Groups(_) => "groups",
            Work::PartialGroups(_) => "partial groups",
        };
        write!(out, "SortedExec: {work} by [{}]", itertools::join(self.work.keys(), ", "))?;
        self.key.iter().try_for_each(|key| write!(out, ", sorted by {key}"))
    }
}

impl ExecutionPlan for SortedExec {
    fn name(&self) -> &str {
        "SortedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match (&self.work, &self.key) {
            (Work::PartialGroups(_), _) => Distribution::UnspecifiedDistribution,
            (_, Some(key)) => Distribution::KeyPartitioned(vec![Arc::new(key.clone())]),
            (_, None) => Distribution::SinglePartition,
        }])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![
            self.key
                .as_ref()
                .filter(|_| !self.is_fixed)
                .map(|key| LexOrdering::from([ascending(key)]).into()),
        ]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let mut expressions = self.work.keys();
        match &self.work {
            Work::Windows(windows) => {
                let calls = windows.functions.iter().map(|function| function.call.all_expressions());
                expressions.extend(calls.flat_map(|call| [call.args, call.order_by_exprs]).flatten());
            }
            Work::Groups(groups) | Work::PartialGroups(groups) => {
                for function in &groups.functions {
                    let call = function.call.all_expressions();
                    expressions.extend(
                        call.args.into_iter().chain(call.order_by_exprs).chain(function.filter.clone()),
                    );
                }
            }
        }
        apply_expression_roots(&expressions, visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.swap_remove(0);
        if Arc::ptr_eq(input.properties(), self.input.properties()) {
            return Ok(Arc::new(Self { input, ..self.as_ref().clone() }));
        }
        let new = Self::try_new(self.work.clone(), self.key.clone(), input, self.schema())?;
        Ok(Arc::new(Self { is_fixed: self.is_fixed, ..new }))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(inputs[0].num_rows.to_inexact())))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let memory = MemoryConsumer::new(format!("SortedExec[{partition}]")).register(context.memory_pool());
        let input = Some(self.input.execute(partition, context)?);
        let consumer = Consumer { operator: self.clone(), input, held: None, memory };
        let output = stream::try_unfold(consumer, |mut consumer| async {
            Ok(consumer.next().await?.map(|rows| (rows, consumer)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), output)))
    }
}
