//! Takes out of a built-in query the filters that were not given, since planning them takes longer than most queries.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::scalar::ScalarValue;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Query, SetExpr, SetQuantifier, Statement, UnaryOperator, Value, VisitMut,
    VisitorMut,
};

/// Decides the tests of `arguments` in each `WHERE`, and drops the sides of a `UNION ALL` that those rule out.
/// So every side must name and type its columns alike, and have no rows if its `WHERE` keeps none.
pub(super) fn prune(statement: &mut Statement, arguments: &HashMap<String, ScalarValue>) {
    let _ = statement.visit(&mut Pruner(arguments));
}

struct Pruner<'a>(&'a HashMap<String, ScalarValue>);

impl VisitorMut for Pruner<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        self.rules_out(&mut query.body);
        ControlFlow::Continue(())
    }
}

impl Pruner<'_> {
    fn rules_out(&self, rows: &mut SetExpr) -> bool {
        match rows {
            SetExpr::Select(select) => {
                select.selection.as_mut().and_then(|test| self.decide(test)) == Some(false)
            }
            SetExpr::SetOperation { set_quantifier: SetQuantifier::All, left, right, .. } => {
                let (no_left, no_right) = (self.rules_out(left), self.rules_out(right));
                if no_left || no_right {
                    *rows = if no_right { left } else { right }.as_ref().clone();
                }
                no_left && no_right
            }
            _ => false,
        }
    }

    /// Leaves of the `test` what rows must decide. If that is nothing, it returns the outcome.
    fn decide(&self, test: &mut Expr) -> Option<bool> {
        let outcome = match test {
            Expr::Nested(inner) => self.decide(inner),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.decide(expr).map(|holds| !holds),
            Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
                let (deciding, sides) = (*op == BinaryOperator::Or, [self.decide(left), self.decide(right)]);
                match sides {
                    _ if sides.contains(&Some(deciding)) => Some(deciding),
                    [None, None] => None,
                    [left_side, _] => {
                        *test = if left_side.is_some() { right } else { left }.as_ref().clone();
                        left_side.and(sides[1])
                    }
                }
            }
            Expr::IsNull(value) => self.value(value).map(|value| value.is_null()),
            Expr::IsNotNull(value) => self.value(value).map(|value| !value.is_null()),
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                Some(self.value(left)?.try_as_str()?? == self.value(right)?.try_as_str()??)
            }
            _ => match self.value(test)? {
                ScalarValue::Boolean(truth) => truth,
                _ => None,
            },
        }?;
        *test = Expr::value(Value::Boolean(outcome));
        Some(outcome)
    }

    fn value(&self, expression: &Expr) -> Option<ScalarValue> {
        let literal = match expression {
            Expr::Value(literal) => &literal.value,
            Expr::Cast { expr, .. } => match &**expr {
                Expr::Value(inner) if matches!(inner.value, Value::Placeholder(_)) => &inner.value,
                _ => return None,
            },
            _ => return None,
        };
        match literal {
            Value::Placeholder(name) => self.0.get(&name[1..]).cloned(),
            Value::SingleQuotedString(text) => Some(text.as_str().into()),
            Value::Boolean(truth) => Some((*truth).into()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::sql::sqlparser::dialect::GenericDialect;
    use datafusion::sql::sqlparser::parser::Parser;

    use super::*;

    fn pruned(sql: &str) -> String {
        let arguments = [("none", ScalarValue::Utf8View(None)), ("by", "owner".into()), ("all", true.into())];
        let mut statement = Parser::parse_sql(&GenericDialect, sql).unwrap().remove(0);
        prune(&mut statement, &arguments.map(|(name, value)| (name.to_owned(), value)).into());
        statement.to_string()
    }

    #[test]
    fn only_what_the_arguments_decide_is_taken_out() {
        for (test, left) in [
            ("($none IS NULL OR a IN (SELECT b FROM u)) AND c", "c"),
            ("$none IS NOT NULL AND a OR NOT $all OR c", "c"),
            ("$by = 'owner' AND (a OR $by = 'project')", "(a)"),
            ("$all AND $by IS NOT NULL", "true"),
            // It is NULL, and so is its negation.
            ("NOT $none = 'owner'", "NOT $none = 'owner'"),
            ("a = $by OR b IS NULL", "a = $by OR b IS NULL"),
        ] {
            assert_eq!(
                pruned(&format!("SELECT a FROM t WHERE {test}")),
                format!("SELECT a FROM t WHERE {left}")
            );
        }
    }

    #[test]
    fn a_union_keeps_the_sides_that_may_have_rows() {
        let sides = |tests: &[&str]| {
            tests
                .iter()
                .map(|test| format!("SELECT a FROM t WHERE {test}"))
                .collect::<Vec<_>>()
                .join(" UNION ALL ")
        };
        assert_eq!(pruned(&sides(&["NOT $all", "b", "$by IS NULL", "c"])), sides(&["b", "c"]));
        assert_eq!(pruned(&sides(&["NOT $all", "$by IS NULL"])), sides(&["false"]));
    }
}
