//! The common window functions, a whole column at a time. DataFusion's own evaluate each row through
//! boxed scalars, which takes about a hundred times as long. They still run the uncommon ones.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, UInt32Array, UInt64Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, concat, is_null, take};
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_window::all_default_window_functions;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr, StandardWindowFunctionExpr,
};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::windows::WindowUDFExpr;

use super::aggregate::{built_in, evaluate};
use super::frames::{Frame, Frames, Partitions, running};

#[derive(Debug)]
enum Kind {
    RowNumber,
    Rank {
        dense: bool,
    },
    /// `lag` and `lead`.
    Shift {
        by: i64,
        default: Option<ScalarValue>,
    },
    /// `first_value` and `last_value`.
    Edge {
        frame: Frame,
        last: bool,
        ignore_nulls: bool,
    },
    Aggregate(Aggregate, Frame),
    /// Left to DataFusion, a partition at a time.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Aggregate {
    Count,
    Sum,
    Average,
    Least,
    Greatest,
    BitOr,
}

#[derive(Debug)]
pub(super) struct WindowFunction {
    pub(super) call: Arc<dyn WindowExpr>,
    kind: Kind,
}

impl WindowFunction {
    /// Gives nothing for an aggregate that gathers its values, whose results may outgrow any chunk.
    pub(super) fn recognize(call: &Arc<dyn WindowExpr>, input: &Schema) -> Option<Self> {
        let has_integer_key = || matches!(call.order_by(), [key] if key.expr.data_type(input).is_ok_and(|kind| kind == DataType::Int64));
        let frame =
            Frame::of(call.get_window_frame()).filter(|frame| !frame.needs_keys() || has_integer_key());
        let any = call.as_any();
        let kind = if let Some(standard) = any.downcast_ref::<StandardWindowExpr>() {
            Kind::of_standard(standard.get_standard_func_expr().as_any().downcast_ref()?, frame)
        } else {
            let function = match any.downcast_ref::<SlidingAggregateWindowExpr>() {
                Some(sliding) => sliding.get_aggregate_expr(),
                None => any.downcast_ref::<PlainAggregateWindowExpr>()?.get_aggregate_expr(),
            };
            let result = function.field();
            let picks = matches!(built_in(function.fun()), Some("min" | "max"));
            if !(picks || result.data_type().is_primitive() || *result.data_type() == DataType::Boolean) {
                return None;
            }
            // Nothing but the debug text tells whether the call has a FILTER clause.
            let unfiltered = || format!("{call:?}").ends_with("filter: None }");
            Aggregate::of(function, input)
                .zip(frame)
                .filter(|_| unfiltered())
                .map(|(what, frame)| Kind::Aggregate(what, frame))
        };
        Some(Self { call: call.clone(), kind: kind.unwrap_or(Kind::Other) })
    }

    pub(super) fn needs_peers(&self) -> bool {
        match self.kind {
            Kind::Rank { .. } => true,
            Kind::Edge { frame, .. } | Kind::Aggregate(_, frame) => frame.needs_peers(),
            Kind::RowNumber | Kind::Shift { .. } | Kind::Other => false,
        }
    }

    pub(super) fn needs_keys(&self) -> bool {
        matches!(self.kind, Kind::Edge { frame, .. } | Kind::Aggregate(_, frame) if frame.needs_keys())
    }

    pub(super) fn evaluate(&self, rows: &RecordBatch, partitions: &mut Partitions) -> Result<ArrayRef> {
        let argument = || evaluate(&self.call.expressions()[0], rows);
        Ok(match &self.kind {
            Kind::RowNumber => {
                let mut numbers = Vec::with_capacity(rows.num_rows());
                partitions.ranges.iter().for_each(|range| numbers.extend(1..range.len() as u64 + 1));
                Arc::new(UInt64Array::from(numbers))
            }
            Kind::Rank { dense } => Arc::new(ranks(partitions, *dense)),
            Kind::Shift { by, default } => {
                let frames = partitions.frames(Frame::rows(*by, *by));
                let (values, sources) = (argument()?, indices(frames.iter().map(|mut frame| frame.next())));
                let shifted = take(&values, &sources, None)?;
                match default {
                    None => shifted,
                    Some(default) => zip(
                        &is_null(&sources)?,
                        &default.cast_to(values.data_type())?.to_scalar()?,
                        &shifted,
                    )?,
                }
            }
            Kind::Edge { frame, last, ignore_nulls } => {
                let (values, frames) = (argument()?, partitions.frames(*frame));
                let edge =
                    |mut rows: std::ops::Range<usize>| if *last { rows.next_back() } else { rows.next() };
                let sources = match values.logical_nulls().filter(|_| *ignore_nulls) {
                    None => indices(frames.iter().map(edge)),
                    Some(nulls) => {
                        // How many values lie before each row tells which of them are in a frame.
                        let (filled, before): (Vec<_>, _) =
                            (nulls.valid_indices().collect(), running(nulls.iter().map(i64::from)));
                        let inside = frames
                            .iter()
                            .map(|frame| before[frame.start] as usize..before[frame.end] as usize);
                        indices(inside.map(|places| edge(places).map(|place| filled[place])))
                    }
                };
                take(&values, &sources, None)?
            }
            Kind::Aggregate(what, frame) => {
                what.evaluate(&argument()?, &partitions.frames(*frame), frame.may_be_empty())?
            }
            Kind::Other => {
                let parts = partitions
                    .ranges
                    .iter()
                    .map(|range| self.call.evaluate(&rows.slice(range.start, range.len())));
                concat(&parts.collect::<Result<Vec<_>>>()?.iter().map(AsRef::as_ref).collect::<Vec<_>>())?
            }
        })
    }
}

impl Kind {
    /// DataFusion keeps `IGNORE NULLS` and a reversed direction private, so this asks the function's
    /// evaluator what it would do.
    fn of_standard(function: &WindowUDFExpr, frame: Option<Frame>) -> Option<Self> {
        let evaluator = || function.create_evaluator().ok();
        match all_default_window_functions().iter().find(|own| *own == function.fun())?.name() {
            "row_number" => Some(Self::RowNumber),
            name @ ("rank" | "dense_rank") => Some(Self::Rank { dense: name == "dense_rank" }),
            "lag" | "lead" => {
                let (row, rows) = (1 << 20, 1 << 21);
                let reach = evaluator()?
                    .get_range(row, rows)
                    .ok()
                    .filter(|reach| reach.start > 0 && reach.end < rows)?;
                let literal =
                    |at: usize| function.args().get(at).map(|argument| argument.downcast_ref::<Literal>());
                let distance = match literal(1) {
                    Some(rows) => {
                        i64::try_from(rows?.value().cast_to(&DataType::Int64).ok()?).ok()?.checked_abs()?
                    }
                    None => 1,
                };
                let default = match literal(2) {
                    Some(default) => Some(default?.value().clone()),
                    None => None,
                };
                Some(Self::Shift { by: if reach.start < row { -distance } else { distance }, default })
            }
            "first_value" | "last_value" => {
                let picked = |sample: Vec<Option<i64>>| {
                    let (rows, sample) = (0..sample.len(), Arc::new(Int64Array::from(sample)) as ArrayRef);
                    evaluator()?.evaluate(&[sample], &rows).ok()
                };
                let last = picked(vec![Some(0), Some(1)])? == ScalarValue::Int64(Some(1));
                Some(Self::Edge {
                    frame: frame?,
                    last,
                    ignore_nulls: !picked(vec![None, Some(0), None])?.is_null(),
                })
            }
            _ => None,
        }
    }
}

impl Aggregate {
    fn of(function: &AggregateFunctionExpr, input: &Schema) -> Option<Self> {
        use DataType::{Boolean, Date32, Float64, Int32, Int64, Timestamp};
        let [argument] = &function.expressions()[..] else { return None };
        match (built_in(function.fun()).filter(|_| !function.is_distinct())?, argument.data_type(input).ok()?)
        {
            ("count", _) => Some(Self::Count),
            ("sum", Int64 | Float64) => Some(Self::Sum),
            ("avg", Float64) => Some(Self::Average),
            ("bit_or", Int64) => Some(Self::BitOr),
            ("min", Int64 | Int32 | Float64 | Date32 | Timestamp(..)) | ("bool_and", Boolean) => {
                Some(Self::Least)
            }
            ("max", Int64 | Int32 | Float64 | Date32 | Timestamp(..)) | ("bool_or", Boolean) => {
                Some(Self::Greatest)
            }
            _ => None,
        }
    }

    fn evaluate(self, values: &ArrayRef, frames: &Frames, may_be_empty: bool) -> Result<ArrayRef> {
        let nulls = values.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let counts = || match &nulls {
            Some(nulls) => frames.sums(nulls.iter().map(i64::from)),
            None => frames.iter().map(|frame| frame.len() as i64).collect(),
        };
        if self == Self::Count {
            return Ok(Arc::new(Int64Array::from(counts())));
        }
        let counts = (self == Self::Average || nulls.is_some() || may_be_empty).then(counts);
        let present = counts
            .as_ref()
            .map(|counts| NullBuffer::new(BooleanBuffer::collect_bool(counts.len(), |row| counts[row] > 0)));
        let floats = values.as_primitive_opt::<Float64Type>();
        Ok(match (self, floats) {
            (Self::Sum | Self::Average, Some(floats)) => {
                let mut sums = frames.folds(&filled(floats.values(), &nulls, 0.0), 0.0, |a, b| a + b);
                let divisors = counts.iter().flatten().filter(|_| self == Self::Average);
                sums.iter_mut().zip(divisors).for_each(|(sum, &count)| *sum /= count.max(1) as f64);
                Arc::new(Float64Array::new(sums.into(), present))
            }
            (Self::Sum, None) => {
                let numbers = filled(values.as_primitive::<Int64Type>().values(), &nulls, 0);
                Arc::new(Int64Array::new(frames.sums(numbers.iter().copied()).into(), present))
            }
            (Self::BitOr, _) => {
                let bits = filled(values.as_primitive::<Int64Type>().values(), &nulls, 0);
                Arc::new(Int64Array::new(frames.folds(&bits, 0, |a, b| a | b).into(), present))
            }
            (_, Some(floats)) => {
                // Flipping the lower bits of negative numbers gives integers in the floats' total order.
                let flip = |bits: i64| bits ^ (((bits >> 63) as u64) >> 1) as i64;
                let ranks: Vec<_> =
                    floats.values().iter().map(|value| flip(value.to_bits() as i64)).collect();
                let extremes = self.extremes(&ranks, &nulls, frames).into_iter();
                Arc::new(Float64Array::new(
                    extremes.map(|rank| f64::from_bits(flip(rank) as u64)).collect(),
                    present,
                ))
            }
            (_, None) => {
                let numbers = cast(values, &DataType::Int64)?;
                let extremes = self.extremes(numbers.as_primitive::<Int64Type>().values(), &nulls, frames);
                cast(&Int64Array::new(extremes.into(), present), values.data_type())?
            }
        })
    }

    fn extremes(self, values: &[i64], nulls: &Option<NullBuffer>, frames: &Frames) -> Vec<i64> {
        match self {
            Self::Least => frames.folds(&filled(values, nulls, i64::MAX), i64::MAX, i64::min),
            _ => frames.folds(&filled(values, nulls, i64::MIN), i64::MIN, i64::max),
        }
    }
}

/// The values, with `neutral` for each null.
fn filled<'a, T: Copy>(values: &'a [T], nulls: &Option<NullBuffer>, neutral: T) -> std::borrow::Cow<'a, [T]> {
    match nulls {
        Some(nulls) => {
            values.iter().zip(nulls).map(|(&value, valid)| if valid { value } else { neutral }).collect()
        }
        None => values.into(),
    }
}

fn ranks(partitions: &Partitions, dense: bool) -> UInt64Array {
    let (mut ranks, mut peers) = (Vec::new(), partitions.peers.iter().peekable());
    for range in &partitions.ranges {
        let inside = std::iter::from_fn(|| peers.next_if(|same| same.end <= range.end));
        for (place, same) in inside.enumerate() {
            ranks.resize(same.end, 1 + if dense { place } else { same.start - range.start } as u64);
        }
    }
    ranks.into()
}

fn indices(rows: impl ExactSizeIterator<Item = Option<usize>>) -> UInt32Array {
    const NONE: u32 = u32::MAX;
    let mut rows: Vec<u32> = rows.map(|row| row.map_or(NONE, |row| row as u32)).collect();
    let present = BooleanBuffer::collect_bool(rows.len(), |row| rows[row] != NONE);
    // A null's slot stays in bounds, which keeps `take` on its fast path.
    rows.iter_mut().for_each(|row| *row = if *row == NONE { 0 } else { *row });
    UInt32Array::new(rows.into(), Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0))
}
