//! Walks the expressions, and rewrites operators.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, DataType, Expr, Value, ValueWithSpan, VisitorMut,
};

use super::build::{arguments_of, bare, call, cast_to, column_of, flow, last_part, string, take, wrap};
use super::{arrays, calls, casts, subqueries};
use crate::error::{Problem, State};

/// The columns of the catalog that name a function. In Postgres they are ids too, and none is 0 or `-`.
const FUNCTION_COLUMNS: [&str; 7] =
    ["typinput", "typoutput", "typreceive", "typsend", "typmodin", "typmodout", "typanalyze"];

pub(super) struct Expressions {
    pub(super) is_catalog: bool,
}

impl VisitorMut for Expressions {
    type Break = Problem;

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Problem> {
        flow(before(expression))
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Problem> {
        flow(self.after(expression).map(|rewritten| rewritten.into_iter().for_each(|new| *expression = new)))
    }
}

/// What must see the parts of an expression as they were written.
fn before(expression: &mut Expr) -> Result<(), Problem> {
    match expression {
        Expr::Cast { expr, data_type, .. } => casts::prepare(expr, data_type)?,
        Expr::TypedString(typed) if matches!(typed.data_type, DataType::Bytea) => {
            *expression = cast_to(Expr::Value(typed.value.clone()), DataType::Bytea);
        }
        Expr::CompoundFieldAccess { root, access_chain } => {
            if let (Expr::Function(function), [AccessExpr::Dot(field)]) =
                (bare(root), access_chain.as_slice())
                && last_part(&function.name) == "_pg_expandarray"
                && let [list] = arguments_of(&mut function.clone()).as_slice()
            {
                *expression = calls::expanded(list, column_of(field).as_deref())?;
            }
        }
        _ => {}
    }
    Ok(())
}

impl Expressions {
    fn after(&self, expression: &mut Expr) -> Result<Option<Expr>, Problem> {
        match expression {
            Expr::Cast { expr, data_type, .. } => return casts::rewrite(expr, data_type),
            Expr::Interval(interval) if interval.leading_field.is_none() => {
                casts::spell_out_clock(&mut interval.value)
            }
            Expr::Function(function) => return calls::rewrite(function),
            Expr::Extract { field, expr, .. } => {
                return calls::part(field.to_string().trim_matches('\''), expr);
            }
            Expr::Identifier(name) if name.quote_style.is_none() => {
                match name.value.to_lowercase().as_str() {
                    "current_schema" => return Ok(Some(call("current_schema", []))),
                    "current_role" => return Ok(Some(call("session_user", []))),
                    _ => {}
                }
            }
            Expr::AtTimeZone { timestamp, time_zone } => {
                return Ok(Some(call("timezone", [take(time_zone), take(timestamp)])));
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                return arrays::among(left, right, false);
            }
            Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
                return arrays::among(left, right, true);
            }
            Expr::Collate { expr, collation } => {
                return match last_part(collation).as_str() {
                    "default" | "C" | "POSIX" | "ucs_basic" => Ok(Some(take(expr))),
                    _ => Err(State::Unsupported
                        .because("text is only ever compared by its bytes, as in COLLATE \"C\"")),
                };
            }
            Expr::Like { pattern, escape_char, .. } | Expr::ILike { pattern, escape_char, .. } => {
                if let Some(escape) = escape_char.take() {
                    **pattern = call("like_escape", [take(pattern), Expr::Value(escape)]);
                }
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => {
                let escape = escape_char.take().map_or(string("\\"), Expr::Value);
                let op =
                    if *negated { BinaryOperator::PGRegexNotMatch } else { BinaryOperator::PGRegexMatch };
                let right = call("similar_to_escape", [take(pattern), escape]).into();
                return Ok(Some(Expr::Nested(Expr::BinaryOp { left: take(expr).into(), op, right }.into())));
            }
            Expr::BinaryOp { left, op, right } => return Ok(self.operator(left, op, right)),
            Expr::Subquery(query) => subqueries::look_up(query),
            Expr::Case { operand: None, conditions, .. } if self.is_catalog => {
                conditions.iter_mut().try_for_each(|when| subqueries::condition(&mut when.condition))?;
            }
            _ => {}
        }
        Ok(None)
    }

    fn operator(&self, left: &mut Expr, operator: &mut BinaryOperator, right: &mut Expr) -> Option<Expr> {
        use BinaryOperator::*;
        let is_interval = |side: &Expr| {
            matches!(bare(side), Expr::Interval(_) | Expr::Cast { data_type: DataType::Interval { .. }, .. })
        };
        match operator {
            // A date and an interval make a timestamp. DataFusion would drop the hours.
            Plus | Minus if is_interval(right) && !is_interval(left) => wrap(left, "pg_moment"),
            Plus if is_interval(left) && !is_interval(right) => wrap(right, "pg_moment"),
            PGOverlap => return Some(call("array_has_any", [take(left), take(right)])),
            PGCustomBinaryOperator(words) => {
                let known = [
                    Eq,
                    NotEq,
                    Lt,
                    LtEq,
                    Gt,
                    GtEq,
                    PGRegexMatch,
                    PGRegexIMatch,
                    PGRegexNotMatch,
                    PGRegexNotIMatch,
                ];
                *operator = known.into_iter().find(|known| words.last() == Some(&known.to_string()))?;
            }
            Eq | NotEq
                if self.is_catalog
                    && matches!(right, Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) if digits == "0")
                    && column_of(left).is_some_and(|name| FUNCTION_COLUMNS.contains(&name.as_str())) =>
            {
                *right = string("-");
            }
            _ => {}
        }
        None
    }
}
