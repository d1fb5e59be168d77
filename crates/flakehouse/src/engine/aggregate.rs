//! `GROUP BY` on a chunk. The groups are found here, and DataFusion's accumulators do the rest.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{LexicographicalComparator, SortColumn, SortOptions, concat, take};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{AggregateUDF, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::CastExpr;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use datafusion::physical_plan::aggregates::{AggregateExec, PhysicalGroupBy};

use super::grouping::{Groups, is_groupable};
use crate::batch;

type Expression = Arc<dyn PhysicalExpr>;

/// The name of one of DataFusion's own functions. A caller may have given that name to another.
pub(super) fn built_in(function: &AggregateUDF) -> Option<&str> {
    all_default_aggregate_functions().iter().any(|own| **own == *function).then(|| function.name())
}

pub(super) fn evaluate(expression: &Expression, rows: &RecordBatch) -> Result<ArrayRef> {
    // Counting by a sum of flags is common, and Arrow casts those through a builder.
    if let Some(cast) = expression.downcast_ref::<CastExpr>()
        && *cast.cast_type() == DataType::Int64
        && cast.expr().data_type(rows.schema_ref())? == DataType::Boolean
    {
        let flags = evaluate(cast.expr(), rows)?;
        let (flags, mut numbers) = (flags.as_boolean(), vec![0; rows.num_rows()]);
        flags.values().set_indices().for_each(|row| numbers[row] = 1);
        return Ok(Arc::new(Int64Array::new(numbers.into(), arrow::array::Array::nulls(flags).cloned())));
    }
    expression.evaluate(rows)?.into_array(rows.num_rows())
}

#[derive(Debug)]
pub(super) struct Aggregation {
    pub(super) by: PhysicalGroupBy,
    pub(super) functions: Vec<Function>,
}

#[derive(Debug)]
pub(super) struct Function {
    pub(super) call: Arc<AggregateFunctionExpr>,
    pub(super) filter: Option<Expression>,
    /// Whether a group of one row has that row's argument as its result.
    keeps_lone_value: bool,
}

impl Aggregation {
    pub(super) fn recognize(node: &AggregateExec) -> Option<Self> {
        let (by, input) = (node.group_expr(), node.input().schema());
        let groupable = |key: &Expression| key.data_type(&input).is_ok_and(|kind| is_groupable(&kind));
        let needs_sorted_input = |call: &Arc<AggregateFunctionExpr>| {
            !call.order_bys().is_empty()
                && call.order_sensitivity() == AggregateOrderSensitivity::HardRequirement
        };
        let supported = by.is_single()
            && !by.is_empty()
            && by.input_exprs().iter().all(groupable)
            && node.limit_options().is_none()
            && !node.aggr_expr().iter().any(needs_sorted_input);
        let functions = node.aggr_expr().iter().zip(node.filter_expr()).map(|(call, filter)| {
            let keeps_type = || {
                call.expressions()[0].data_type(&input).is_ok_and(|kind| kind == *call.field().data_type())
            };
            let picks = matches!(
                built_in(call.fun()),
                Some("min" | "max" | "first_value" | "last_value" | "bool_or" | "bool_and")
            );
            Function { call: call.clone(), filter: filter.clone(), keeps_lone_value: picks && keeps_type() }
        });
        supported.then(|| Self { by: by.clone(), functions: functions.collect() })
    }

    pub(super) fn has_text_key(&self, input: &Schema) -> bool {
        self.by
            .input_exprs()
            .iter()
            .any(|key| key.data_type(input).is_ok_and(|kind| kind == DataType::Utf8View))
    }

    /// The keys and results of every group, where `within` are the stretches of equal values of
    /// the key `sorted`, and no group lies in two.
    pub(super) fn complete(
        &self,
        rows: &RecordBatch,
        within: &[Range<usize>],
        sorted: Option<&Expression>,
    ) -> Result<Vec<ArrayRef>> {
        let keys = self.by.input_exprs();
        let values: Vec<_> = keys.iter().map(|key| evaluate(key, rows)).collect::<Result<_>>()?;
        let others = keys
            .iter()
            .zip(&values)
            .filter(|(key, _)| Some(*key) != sorted)
            .map(|(_, values)| values.clone());
        let chunk = Chunk::new(rows, Groups::new(within, &others.collect::<Vec<_>>())?)?;
        let keys = values.iter().map(|values| chunk.firsts(values));
        keys.chain(self.functions.iter().map(|function| chunk.result(function))).collect()
    }
}

impl Function {
    fn accumulator(&self) -> Result<Box<dyn GroupsAccumulator>> {
        if self.call.groups_accumulator_supported() {
            return self.call.create_groups_accumulator();
        }
        let call = self.call.clone();
        Ok(Box::new(GroupsAccumulatorAdapter::new(move || call.create_accumulator())))
    }

    fn update(
        &self,
        accumulator: &mut dyn GroupsAccumulator,
        rows: &RecordBatch,
        of_row: &[usize],
        groups: usize,
    ) -> Result<()> {
        let order = self.call.order_bys().iter().map(|key| key.expr.clone());
        let arguments =
            self.call.expressions().into_iter().chain(order).map(|argument| evaluate(&argument, rows));
        let filter = self.filter.as_ref().map(|filter| evaluate(filter, rows)).transpose()?;
        accumulator.update_batch(
            &arguments.collect::<Result<Vec<_>>>()?,
            of_row,
            filter.as_ref().map(AsArray::as_boolean),
            groups,
        )
    }

    fn accumulate(&self, rows: &RecordBatch, of_row: &[usize], groups: usize) -> Result<ArrayRef> {
        if let Some(picked) = self.picked(rows, of_row, groups)? {
            return Ok(take(&evaluate(&self.call.expressions()[0], rows)?, &picked, None)?);
        }
        if let Some(counts) = self.distinct_counts(rows, of_row, groups)? {
            return Ok(Arc::new(counts));
        }
        let mut accumulator = self.accumulator()?;
        self.update(accumulator.as_mut(), rows, of_row, groups)?;
        accumulator.evaluate(EmitTo::All)
    }

    /// The results, if the function counts distinct text. DataFusion makes a hash table for each group.
    fn distinct_counts(
        &self,
        rows: &RecordBatch,
        of_row: &[usize],
        groups: usize,
    ) -> Result<Option<Int64Array>> {
        let counts =
            self.call.is_distinct() && self.filter.is_none() && built_in(self.call.fun()) == Some("count");
        let values = match &self.call.expressions()[..] {
            [only] if counts && only.data_type(rows.schema_ref())? == DataType::Utf8View => {
                evaluate(only, rows)?
            }
            _ => return Ok(None),
        };
        let keys: [ArrayRef; 2] = [
            Arc::new(Int64Array::from_iter_values(of_row.iter().map(|&group| group as i64))),
            values.clone(),
        ];
        let (all, mut counts) = (0..rows.num_rows(), vec![0; groups]);
        for row in Groups::new(&[all], &keys)?.first_rows {
            counts[of_row[row as usize]] += i64::from(values.is_valid(row as usize));
        }
        Ok(Some(counts.into()))
    }

    /// The row whose value each group has, if the function picks one by an order or as an extreme of
    /// text. DataFusion's accumulators copy each candidate.
    fn picked(&self, rows: &RecordBatch, of_row: &[usize], groups: usize) -> Result<Option<UInt32Array>> {
        let (call, is_text) = (&self.call, *self.call.field().data_type() == DataType::Utf8View);
        let (keys, better) =
            match built_in(call.fun()).filter(|_| self.keeps_lone_value && !call.ignore_nulls()) {
                Some(name @ ("first_value" | "last_value")) if !call.order_bys().is_empty() => {
                    let keys = call.order_bys().iter().map(|key| key.evaluate_to_sort_column(rows));
                    (
                        keys.collect::<Result<_>>()?,
                        if name == "first_value" { Ordering::Less } else { Ordering::Greater },
                    )
                }
                Some(name @ ("min" | "max")) if is_text => {
                    let (values, options) =
                        (evaluate(&call.expressions()[0], rows)?, SortOptions::new(name == "max", false));
                    (vec![SortColumn { values, options: Some(options) }], Ordering::Less)
                }
                _ => return Ok(None),
            };
        let filter = self.filter.as_ref().map(|filter| evaluate(filter, rows)).transpose()?;
        let passes = |row: usize| {
            filter.as_ref().is_none_or(|filter| filter.is_valid(row) && filter.as_boolean().value(row))
        };
        let (comparator, mut picked) =
            (LexicographicalComparator::try_new(&keys)?, vec![None::<u32>; groups]);
        for (row, &group) in of_row.iter().enumerate().filter(|(row, _)| passes(*row)) {
            if picked[group].is_none_or(|best| comparator.compare(row, best as usize) == better) {
                picked[group] = Some(row as u32);
            }
        }
        Ok(Some(picked.into()))
    }
}

/// The groups of some rows. In a fold of attempts nearly every group is a single row.
struct Chunk<'a> {
    rows: &'a RecordBatch,
    of_row: Vec<usize>,
    first_rows: UInt32Array,
    /// The groups of several rows, unless most rows are in such.
    crowded: Option<Crowded>,
}

struct Crowded {
    rows: RecordBatch,
    of_row: Vec<usize>,
    first_rows: UInt32Array,
    /// For each group of the chunk, its lone row, or its place here counted on from the last row.
    sources: UInt32Array,
}

impl<'a> Chunk<'a> {
    fn new(rows: &'a RecordBatch, groups: Groups) -> Result<Self> {
        let (count, mut crowded) = (rows.num_rows(), None);
        if groups.first_rows.len() * 2 > count {
            let (mut sources, mut first_rows) = (groups.first_rows.clone(), Vec::new());
            let (mut members, mut of_row) = (Vec::new(), Vec::new());
            if sources.len() < count {
                for (source, _) in sources.iter_mut().zip(groups.sizes()).filter(|(_, size)| *size > 1) {
                    first_rows.push(std::mem::replace(source, (count + first_rows.len()) as u32));
                }
                for (row, &group) in groups.of_row.iter().enumerate() {
                    if let Some(place) = (sources[group as usize] as usize).checked_sub(count) {
                        members.push(row as u32);
                        of_row.push(place);
                    }
                }
            }
            let rows = batch::pick(rows, &members)?;
            crowded = Some(Crowded { rows, of_row, first_rows: first_rows.into(), sources: sources.into() });
        }
        let of_row = groups.of_row.iter().map(|&group| group as usize).collect();
        Ok(Self { rows, of_row, first_rows: groups.first_rows.into(), crowded })
    }

    fn firsts(&self, values: &ArrayRef) -> Result<ArrayRef> {
        if self.first_rows.len() == values.len() {
            return Ok(values.clone());
        }
        Ok(take(values, &self.first_rows, None)?)
    }

    fn result(&self, function: &Function) -> Result<ArrayRef> {
        let Some(crowded) = self.crowded.as_ref().filter(|_| function.keeps_lone_value) else {
            return function.accumulate(self.rows, &self.of_row, self.first_rows.len());
        };
        let mut lone = evaluate(&function.call.expressions()[0], self.rows)?;
        if let Some(filter) = &function.filter {
            let passes = evaluate(filter, self.rows)?;
            let passes = passes.as_boolean();
            let passes = arrow::array::Array::nulls(passes)
                .map_or(passes.values().clone(), |nulls| passes.values() & nulls.inner());
            lone = arrow::compute::nullif(&lone, &(!&passes).into())?;
        }
        if crowded.first_rows.is_empty() {
            return Ok(lone);
        }
        let results = function.accumulate(&crowded.rows, &crowded.of_row, crowded.first_rows.len())?;
        if *results == *take(&lone, &crowded.first_rows, None)? {
            return self.firsts(&lone);
        }
        Ok(take(&concat(&[&lone, &results])?, &crowded.sources, None)?)
    }
}

/// The first phase of a `GROUP BY` whose groups are spread over the input. Only a chunk's distinct
/// keys are hashed, where DataFusion would hash every row's.
pub(super) struct Partial {
    keys: Box<dyn GroupValues>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
}

impl Partial {
    pub(super) fn new(aggregation: &Aggregation, input: &Schema) -> Result<Self> {
        Ok(Self {
            keys: new_group_values(aggregation.by.group_schema(input)?, &GroupOrdering::None)?,
            accumulators: aggregation.functions.iter().map(Function::accumulator).collect::<Result<_>>()?,
        })
    }

    pub(super) fn update(&mut self, aggregation: &Aggregation, rows: &RecordBatch) -> Result<()> {
        let keys: Vec<_> =
            aggregation.by.input_exprs().iter().map(|key| evaluate(key, rows)).collect::<Result<_>>()?;
        let all = 0..rows.num_rows();
        let Groups { of_row, first_rows } = Groups::new(&[all], &keys)?;
        let (first_rows, mut known) = (UInt32Array::from(first_rows), Vec::new());
        let distinct: Vec<_> =
            keys.iter().map(|key| take(key, &first_rows, None)).collect::<Result<_, _>>()?;
        self.keys.intern(&distinct, &mut known)?;
        let of_row: Vec<usize> = of_row.iter().map(|&group| known[group as usize]).collect();
        let mut functions = aggregation.functions.iter().zip(&mut self.accumulators);
        functions.try_for_each(|(function, accumulator)| {
            function.update(accumulator.as_mut(), rows, &of_row, self.keys.len())
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys.size() + self.accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>()
    }

    /// The keys, then each function's state.
    pub(super) fn finish(mut self) -> Result<Vec<ArrayRef>> {
        let mut columns = self.keys.emit(EmitTo::All)?;
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        Ok(columns)
    }
}
