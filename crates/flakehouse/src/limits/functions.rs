//! Functions whose result can be many times the size of their arguments.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, create_udf,
};

use super::{Guard, size};

const DAY_MS: f64 = 86_400_000.0;
const JOINED: &str = "||";

/// What the size of a result follows from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Growth {
    /// The first argument, as often as the second says.
    Repeats,
    /// As many items as the second argument says, each like the third.
    Fills,
    /// As many characters as the second argument says.
    Pads,
    /// The steps from a start to an end.
    Steps,
    /// The argument of this index, at worst once for every part of the first.
    Inserts(usize),
    /// All the arguments, one after another.
    Joins,
}

fn growth(function: &ScalarUDF) -> Option<Growth> {
    Some(match function.name() {
        "repeat" | "array_repeat" => Growth::Repeats,
        "array_resize" => Growth::Fills,
        "lpad" | "rpad" => Growth::Pads,
        "range" | "generate_series" => Growth::Steps,
        "replace" | "regexp_replace" | "array_replace_all" | "array_replace_n" => Growth::Inserts(2),
        "array_to_string" => Growth::Inserts(1),
        "concat" | "concat_ws" | "make_array" | "array_concat" | JOINED => Growth::Joins,
        _ => return None,
    })
}

/// Whether it can build a large value from small ones.
pub(super) fn can_grow(function: &ScalarUDF) -> bool {
    growth(function).is_some_and(|growth| growth != Growth::Joins)
}

/// `||` is no function, so its result passes through one that only checks it. A chain then stops at the limit.
pub(super) fn sized_join(operand: Expr, schema: &DFSchema, guard: &Guard) -> Result<Expr> {
    let kind = operand.get_type(schema)?;
    let same = create_udf(
        JOINED,
        vec![kind.clone()],
        kind,
        Volatility::Immutable,
        Arc::new(|values| Ok(values[0].clone())),
    );
    Ok(ScalarUDF::from(SizeChecked { inner: same.into(), growth: Growth::Joins, guard: guard.clone() })
        .call(vec![operand]))
}

/// `function` with a check of its result's size, if it needs one and has none.
pub(super) fn sized(function: &Arc<ScalarUDF>, guard: &Guard) -> Option<Arc<ScalarUDF>> {
    let growth = growth(function).filter(|_| !function.inner().is::<SizeChecked>())?;
    Some(Arc::new(SizeChecked { inner: function.clone(), growth, guard: guard.clone() }.into()))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SizeChecked {
    inner: Arc<ScalarUDF>,
    growth: Growth,
    guard: Guard,
}

impl ScalarUDFImpl for SizeChecked {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn aliases(&self) -> &[String] {
        self.inner.aliases()
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.inner.documentation()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.inner.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.inner.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.inner.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.guard.go_on()?;
        // A constant stays one row here, and stands for all.
        let arguments = call.args.iter().map(|value| match value {
            ColumnarValue::Array(array) => Ok(array.clone()),
            ColumnarValue::Scalar(constant) => constant.to_array(),
        });
        let arguments: Vec<_> = arguments.collect::<Result<_>>()?;
        let (name, reservation) = (self.name(), self.guard.reservation());
        let bytes = self.growth.bytes(&arguments, call.number_rows.max(1))?;
        self.guard.grow(&reservation, bytes as usize, &format!("{name}()"))?;
        let result = self.inner.invoke_with_args(call)?;
        // What is computed from constants becomes a constant, and is later copied to every row.
        let built = match &result {
            ColumnarValue::Array(array) => size::of_widest(array),
            ColumnarValue::Scalar(constant) => size::of_widest(&constant.to_array()?),
        };
        if self.growth != Growth::Joins
            && arguments.iter().all(|argument| 2 * size::of_widest(argument) < built)
        {
            self.guard.allow_copies(built, &format!("{name}() builds"))?;
        }
        Ok(result)
    }
}

impl Growth {
    /// The most that `rows` results take. Floats cannot overflow.
    fn bytes(self, arguments: &[ArrayRef], rows: usize) -> Result<f64> {
        let sizes = |index: usize| {
            let sizes = arguments.get(index).map_or(vec![8], |argument| size::of_rows(argument));
            sizes.into_iter().map(|bytes| bytes as f64).collect::<Vec<_>>()
        };
        let (items, each) = match (self, arguments) {
            (Self::Repeats, [_, count, ..]) => (numbers(count)?, sizes(0)),
            (Self::Fills, [_, count, ..]) => (numbers(count)?, sizes(2)),
            (Self::Pads, [_, count, ..]) => (numbers(count)?, vec![4.0]),
            (Self::Steps, [end]) => (numbers(end)?, vec![8.0]),
            (Self::Steps, [start, end, step @ ..]) => {
                let (start, end) = (numbers(start)?, numbers(end)?);
                let step = step.first().map_or(Ok(vec![1.0]), numbers)?;
                // The function itself refuses a step of 0.
                let steps = (0..rows).map(|row| (at(&end, row) - at(&start, row)) / at(&step, row));
                (steps.map(|steps| if steps.is_finite() { steps } else { 0.0 }).collect(), vec![8.0])
            }
            (Self::Joins, _) => {
                let each = (0..arguments.len()).map(sizes);
                return Ok(each.map(|sizes| (0..rows).map(|row| at(&sizes, row)).sum::<f64>()).sum());
            }
            // An item of a list takes about 8 bytes or more, and text is seldom replaced more densely.
            (Self::Inserts(index), _) => (sizes(0).iter().map(|bytes| bytes / 8.0).collect(), sizes(index)),
            _ => return Ok(0.0),
        };
        Ok((0..rows).map(|row| at(&items, row).max(0.0) * at(&each, row)).sum())
    }
}

fn at(values: &[f64], row: usize) -> f64 {
    values.get(row).or(values.first()).copied().unwrap_or_default()
}

/// Times and intervals become milliseconds. NULL becomes NaN, which counts as no item.
fn numbers(array: &ArrayRef) -> Result<Vec<f64>> {
    if let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let lengths = intervals.iter().map(|interval| {
            interval.map_or(f64::NAN, |interval| {
                (f64::from(interval.months) * 28.0 + f64::from(interval.days)) * DAY_MS
                    + interval.nanoseconds as f64 / 1e6
            })
        });
        return Ok(lengths.collect());
    }
    let unit = match array.data_type() {
        DataType::Date32 => DAY_MS,
        DataType::Timestamp(TimeUnit::Second, _) => 1e3,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1e-3,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1e-6,
        _ => 1.0,
    };
    let numbers = cast(&cast(array, &DataType::Int64)?, &DataType::Float64)?;
    Ok(numbers.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::NAN) * unit).collect())
}
