//! Gives casts and comparisons of times their meaning in Postgres, once their types are known.
//!
//! The client's SQL sees every instant in the session's zone, and DataFusion's functions follow that. Its
//! casts between an instant and a time without zone always go by UTC, which this rule corrects. The SQL of a
//! view has its instants in UTC, and is left alone.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, TimestampMicrosecondArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, IntervalMonthDayNanoType, TimeUnit, TimestampMicrosecondType};
use chrono::{DateTime, NaiveDateTime};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast};
use datafusion::optimizer::AnalyzerRule;

use super::define::by_column;
use crate::session::Zone;

#[derive(Debug)]
pub(super) struct Times(pub(super) Zone);

/// Moves each time by `step`, which sees an instant as its time in UTC, and gives the result as `kind`.
pub(super) fn shift(
    times: &ArrayRef,
    step: impl Fn(NaiveDateTime) -> Option<NaiveDateTime>,
    kind: &DataType,
) -> Result<ArrayRef> {
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    let times = cast_with_options(times, &DataType::Timestamp(TimeUnit::Microsecond, None), &exactly)?;
    let moved: TimestampMicrosecondArray =
        times.as_primitive::<TimestampMicrosecondType>().unary_opt(|micros| {
            Some(step(DateTime::from_timestamp_micros(micros)?.naive_utc())?.and_utc().timestamp_micros())
        });
    let zone = if let DataType::Timestamp(_, zone) = kind { zone.clone() } else { None };
    Ok(cast_with_options(&moved.with_timezone_opt(zone), kind, &exactly)?)
}

impl Times {
    fn is_own(&self, kind: &DataType) -> bool {
        self.0 != Zone::UTC
            && matches!(kind, DataType::Timestamp(_, Some(zone)) if *zone == self.0.for_arrow())
    }

    /// What to cast in place of `value`.
    fn before_cast(&self, value: &Expr, from: &DataType, to: &DataType) -> Option<Expr> {
        let (zone, is_local) = (self.0, |kind: &DataType| matches!(kind, DataType::Timestamp(_, None)));
        let (name, step, own): (_, fn(Zone, NaiveDateTime) -> _, _) = match (value, to) {
            (Expr::Literal(text, _), DataType::Timestamp(_, zone)) if from.is_string() => {
                let text = respelled(text.try_as_str()??, zone.is_some())?;
                return Some(Expr::Literal(ScalarValue::from(text), None));
            }
            _ if self.is_own(from) && is_local(to) => ("pg_local", Zone::to_local, None),
            _ if self.is_own(to) && (is_local(from) || *from == DataType::Date32) => {
                ("pg_instant", Zone::to_utc, Some(zone.for_arrow()))
            }
            _ => return None,
        };
        let returns = move |_: &[DataType]| Ok(DataType::Timestamp(TimeUnit::Microsecond, own.clone()));
        let function = by_column(name, 1..=1, returns, move |call| {
            shift(&call.args[0].to_array(call.number_rows)?, |time| step(zone, time), call.return_type())
        });
        Some(function.call(vec![value.clone()]))
    }

    fn rewrite(&self, mut expression: Expr, schema: &DFSchema) -> Transformed<Expr> {
        use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
        let is_interval = |value: &Expr| matches!(value.get_type(schema), Ok(DataType::Interval(_)));
        let compared = match &mut expression {
            Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => {
                let from = expr.get_type(schema).unwrap_or(DataType::Null);
                let Some(value) = self.before_cast(expr, &from, field.data_type()) else {
                    return Transformed::no(expression);
                };
                **expr = value;
                Vec::new()
            }
            Expr::BinaryExpr(pair)
                if [Eq, NotEq, Lt, LtEq, Gt, GtEq].contains(&pair.op) && is_interval(&pair.left) =>
            {
                vec![&mut pair.left, &mut pair.right]
            }
            Expr::Between(range) if is_interval(&range.expr) => {
                vec![&mut range.expr, &mut range.low, &mut range.high]
            }
            _ => return Transformed::no(expression),
        };
        for side in compared {
            **side = length(std::mem::take(side));
        }
        Transformed::yes(expression)
    }
}

/// Arrow compares intervals field by field, so that 25 hours are less than a day. Postgres compares this.
fn length(interval: Expr) -> Expr {
    let function = by_column(
        "pg_length",
        1..=1,
        |_| Ok(DataType::Decimal128(38, 0)),
        |call| {
            let kind = DataType::Interval(arrow::datatypes::IntervalUnit::MonthDayNano);
            let intervals = cast(&call.args[0].to_array(call.number_rows)?, &kind)?;
            let lengths: Decimal128Array =
                intervals.as_primitive::<IntervalMonthDayNanoType>().unary(|one| {
                    (i128::from(one.months) * 30 + i128::from(one.days)) * 86_400_000_000_000
                        + i128::from(one.nanoseconds)
                });
            Ok(Arc::new(lengths.with_precision_and_scale(38, 0)?))
        },
    );
    function.call(vec![interval])
}

/// Postgres lets a time leave out its seconds, and ignores an offset where the type has no zone.
fn respelled(text: &str, has_zone: bool) -> Option<String> {
    let (date, rest) = text.split_at_checked(11)?;
    let (clock, zone) =
        rest.split_at(rest.find(|letter| !matches!(letter, '0'..='9' | ':' | '.')).unwrap_or(rest.len()));
    let is_offset = zone.trim() == "Z" || Zone::parse_iso(zone.trim()).is_some();
    let seconds = if clock.len() == 5 { ":00" } else { "" };
    Some(format!("{date}{clock}{seconds}{}", if is_offset && !has_zone { "" } else { zone }))
        .filter(|new| new != text)
}

impl AnalyzerRule for Times {
    fn name(&self) -> &str {
        "postgres_times"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| {
            let (names, schema) = (NamePreserver::new(&node), merge_schema(&node.inputs()));
            node.map_expressions(|expression| {
                let name = names.save(&expression);
                let rewritten = expression.transform_up(|part| Ok(self.rewrite(part, &schema)))?;
                Ok(rewritten.update_data(|expression| name.restore(expression)))
            })
        });
        Ok(rewritten?.data)
    }
}
