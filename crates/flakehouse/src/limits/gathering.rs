//! Aggregates in a window that gather values, and so give each of n rows a result of up to n values.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::filter;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue, internal_err};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ExprSchemable, Signature, Volatility,
    WindowFunctionDefinition,
};

use super::{Guard, size};

/// Aggregates that keep and give a single value.
const SINGLE: [&str; 7] = ["count", "sum", "avg", "min", "max", "bool_and", "bool_or"];
/// A window builds its results one by one, then a column of them, and then joins such columns.
const COPIES: usize = 3;
/// An accumulator may need a pass over its state to tell its size, so it is asked after this many rows.
const ROWS_BETWEEN_SIZES: usize = 8192;

thread_local! {
    /// The results of the batch that a window is building. It builds and gives one within a single poll.
    static BUILDING: RefCell<Option<MemoryReservation>> = const { RefCell::new(None) };
}

/// Says that an operator's poll on this thread has ended.
pub(super) fn release() {
    BUILDING.take();
}

/// `call` with its memory counted, if it may gather values.
pub(super) fn metered(call: WindowFunction, input: &DFSchema, guard: &Guard) -> Result<Transformed<Expr>> {
    let inner = match &call.fun {
        WindowFunctionDefinition::AggregateUDF(inner)
            if (call.params.distinct || !SINGLE.contains(&inner.name()))
                && !inner.inner().is::<Metered>() =>
        {
            inner.clone()
        }
        _ => return Ok(Transformed::no(call.into())),
    };
    let (_, field) = Expr::from(call.clone()).to_field(input)?;
    // The filter becomes an argument, since the rows that it drops get a copy of the result too.
    let mut params = call.params;
    let filtered = params.filter.is_some();
    params.args.extend(params.filter.take().map(|condition| *condition));
    let function = Arc::new(Metered { inner, field, filtered, guard: guard.clone() }.into());
    Ok(Transformed::yes(
        WindowFunction { fun: WindowFunctionDefinition::AggregateUDF(function), params }.into(),
    ))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Metered {
    inner: Arc<AggregateUDF>,
    field: FieldRef,
    /// Whether the last argument is the condition of a `FILTER`.
    filtered: bool,
    guard: Guard,
}

impl Metered {
    fn meter(
        &self,
        mut arguments: AccumulatorArgs,
        create: fn(&AggregateUDF, AccumulatorArgs) -> Result<Box<dyn Accumulator>>,
    ) -> Result<Box<dyn Accumulator>> {
        let own = arguments.exprs.len() - usize::from(self.filtered);
        (arguments.exprs, arguments.expr_fields) = (&arguments.exprs[..own], &arguments.expr_fields[..own]);
        let (inner, guard) = (create(&self.inner, arguments)?, self.guard.clone());
        Ok(Box::new(Meter {
            inner,
            filtered: self.filtered,
            guard,
            new_rows: 0,
            unsized_rows: 0,
            state: None,
        }))
    }
}

impl AggregateUDFImpl for Metered {
    fn name(&self) -> &str {
        self.inner.name()
    }

    /// The arguments have their types already.
    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.field.data_type().clone())
    }

    fn return_field(&self, _: &[FieldRef]) -> Result<FieldRef> {
        Ok(self.field.clone())
    }

    fn is_nullable(&self) -> bool {
        self.inner.is_nullable()
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.inner.default_value(data_type)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.meter(arguments, AggregateUDF::accumulator)
    }

    fn create_sliding_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.meter(arguments, AggregateUDF::create_sliding_accumulator)
    }
}

#[derive(Debug)]
struct Meter {
    inner: Box<dyn Accumulator>,
    filtered: bool,
    guard: Guard,
    /// The rows taken since the last result. Each of them may get a copy of the next.
    new_rows: usize,
    unsized_rows: usize,
    state: Option<MemoryReservation>,
}

impl Meter {
    fn kept(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        match columns {
            [values @ .., condition] if self.filtered => {
                let condition = arrow::compute::cast(condition, &DataType::Boolean)?;
                values.iter().map(|column| Ok(filter(column, condition.as_boolean())?)).collect()
            }
            _ => Ok(columns.to_vec()),
        }
    }
}

impl Accumulator for Meter {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.inner.update_batch(&self.kept(columns)?)?;
        let rows = columns.first().map_or(0, |column| column.len());
        self.new_rows += rows;
        self.unsized_rows += rows;
        if self.unsized_rows >= ROWS_BETWEEN_SIZES {
            self.unsized_rows = 0;
            let state = self.state.insert(self.guard.reservation());
            self.guard.grow(state, self.inner.size(), "the values in a window")?;
        }
        Ok(())
    }

    fn retract_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.inner.retract_batch(&self.kept(columns)?)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.guard.go_on()?;
        let (result, rows) = (self.inner.evaluate()?, std::mem::take(&mut self.new_rows).max(1));
        if !result.data_type().is_primitive() {
            let bytes = size::of_array(&result.to_array()?).saturating_mul(rows * COPIES);
            BUILDING.with_borrow_mut(|building| {
                let building = building.get_or_insert_with(|| self.guard.reservation());
                self.guard.grow(building, bytes, "the values that a window gathers")
            })?;
        }
        Ok(result)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window merges no states")
    }
}
