//! Takes out of a named query the subqueries that its arguments have switched off, as in
//! `$owner IS NULL OR id IN (SELECT …)`. DataFusion would drop them too, but only after planning them.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::BinaryOperator::{And, Or};
use datafusion::sql::sqlparser::ast::{Expr, Statement, Value, visit_expressions_mut, visit_relations};

pub(super) fn drop_unused(statement: &mut Statement, values: &HashMap<String, ScalarValue>) {
    let _ = visit_expressions_mut(statement, |expression| {
        if let Expr::BinaryOp { left, op: op @ (And | Or), right } = expression
            && known(left, values) == Some(*op == Or)
            && visit_relations(&**right, |_| ControlFlow::Break(())).is_break()
        {
            **right = Expr::value(Value::Boolean(*op == Or));
        }
        ControlFlow::<()>::Continue(())
    });
}

/// The value of a test that asks only which parameters are null.
fn known(test: &Expr, values: &HashMap<String, ScalarValue>) -> Option<bool> {
    let is_null = |operand: &Expr| match operand {
        Expr::Value(literal) => match &literal.value {
            Value::Placeholder(name) => values.get(&name[1..]).map(ScalarValue::is_null),
            _ => None,
        },
        _ => None,
    };
    match test {
        Expr::Nested(inner) => known(inner, values),
        Expr::IsNull(operand) => is_null(operand),
        Expr::IsNotNull(operand) => is_null(operand).map(|is_null| !is_null),
        Expr::BinaryOp { left, op: And, right } => Some(known(left, values)? & known(right, values)?),
        Expr::BinaryOp { left, op: Or, right } => Some(known(left, values)? | known(right, values)?),
        _ => None,
    }
}
