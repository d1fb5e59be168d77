//! Bounds what the optimizer can make of a plan, since it can be neither stopped nor given a limit of memory.
//!
//! It grows a plan by copying: a column's expression to each place that uses it, a filter to each branch
//! of a union, and the operands of a test that it spells out. So the plan is weighed as if every such
//! copy were made.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DataFusionError, Result, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{Case, Expr, LogicalPlan, Operator};
use datafusion::optimizer::AnalyzerRule;

use super::TooComplex;
use super::functions::can_grow;

/// The parts of all a plan's expressions, after the most copying.
pub(super) const EXPRESSION_NODES: usize = 400_000;
/// The steps of a plan, with those of the views that it reads.
const PLAN_NODES: usize = 20_000;
/// The bytes of a value that weigh as much as one part.
const PART_BYTES: usize = 256;
/// The largest value that a function may build under the default limit of memory.
const BUILT_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
struct Weight {
    parts: usize,
    is_constant: bool,
}

/// That of a table's column, or of one that is computed over many rows.
const STORED: Weight = Weight { parts: 1, is_constant: false };

/// Refuses a plan that could grow too large. It must be the first to look at the plan.
#[derive(Debug)]
pub(super) struct Bounded;

impl AnalyzerRule for Bounded {
    fn name(&self) -> &str {
        "bounded"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan_size(plan, PLAN_NODES)
    }
}

/// The plan, unless it has more `steps` or could grow too large.
pub(crate) fn plan_size(plan: LogicalPlan, steps: usize) -> Result<LogicalPlan> {
    Scale { steps, most_steps: steps, parts: 0 }.columns(&plan)?;
    Ok(plan)
}

struct Scale {
    /// Those that are left.
    steps: usize,
    most_steps: usize,
    parts: usize,
}

impl Scale {
    fn add(&mut self, parts: usize) -> Result<()> {
        self.parts = self.parts.saturating_add(parts);
        if self.parts > EXPRESSION_NODES {
            Err(DataFusionError::External(TooComplex::Expansion.into()))
        } else {
            Ok(())
        }
    }

    /// What each column of `node` comes to, written out.
    fn columns(&mut self, node: &LogicalPlan) -> Result<Vec<Weight>> {
        let Some(left) = self.steps.checked_sub(1) else {
            return plan_err!(
                "with the views that it reads, its plan has more than the limit of {} steps",
                self.most_steps
            );
        };
        self.steps = left;
        let inputs = node.inputs().into_iter().map(|input| {
            stacker::maybe_grow(1 << 17, 1 << 22, || self.columns(input))
                .map(|weights| (input.schema(), weights))
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let known = inputs.iter().flat_map(|(schema, weights)| schema.iter().zip(weights));
        let known: HashMap<_, _> = known
            .filter(|(_, weight)| **weight != STORED)
            .map(|(column, weight)| (column.into(), *weight))
            .collect();
        let mut own = Vec::new();
        node.apply_expressions(|expression| {
            let weight = self.weight(expression, &known)?;
            // A column that is only passed on is not copied.
            self.add(if expression.try_as_col().is_some() { 0 } else { weight.parts })?;
            own.push(weight);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let columns = node.schema().iter().enumerate().map(|(place, column)| {
            let weight = match node {
                LogicalPlan::Projection(_) => own[place],
                LogicalPlan::Aggregate(groups) if place < groups.group_expr.len() => own[place],
                LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
                    let branches = || inputs.iter().map(|(_, weights)| weights[place]);
                    Weight {
                        parts: branches().map(|own| own.parts).sum(),
                        is_constant: branches().any(|own| own.is_constant),
                    }
                }
                _ => known.get(&Column::from(column)).copied().unwrap_or(STORED),
            };
            // A nested type can double at each step, as an expression can.
            let before = self.parts;
            self.fields(column.1.data_type())?;
            Ok(Weight { parts: weight.parts.max(self.parts - before), ..weight })
        });
        columns.collect()
    }

    fn fields(&mut self, kind: &DataType) -> Result<()> {
        match kind {
            DataType::Struct(fields) => {
                fields.iter().try_for_each(|field| self.add(1).and_then(|()| self.fields(field.data_type())))
            }
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::FixedSizeList(item, _)
            | DataType::Map(item, _) => self.fields(item.data_type()),
            _ => Ok(()),
        }
    }

    fn weight(&mut self, expression: &Expr, columns: &HashMap<Column, Weight>) -> Result<Weight> {
        let mut subquery = |plan: &LogicalPlan| {
            let (parts, steps) = (self.parts, self.steps);
            self.columns(plan).map(|_| self.parts - parts + steps - self.steps)
        };
        let parts = match expression {
            Expr::Column(column) => return Ok(columns.get(column).copied().unwrap_or(STORED)),
            Expr::Literal(value, _) => 1 + value.size() / PART_BYTES,
            Expr::ScalarSubquery(query) => subquery(&query.subquery)?,
            Expr::InSubquery(test) => subquery(&test.subquery.subquery)?,
            Expr::Exists(test) => subquery(&test.subquery.subquery)?,
            Expr::SetComparison(test) => 4 * subquery(&test.subquery.subquery)?,
            _ => 1,
        };
        let (mut weight, mut place) = (Weight { parts, is_constant: true }, 0);
        expression.apply_children(|child| {
            let child = stacker::maybe_grow(1 << 17, 1 << 22, || self.weight(child, columns))?;
            weight.parts = weight.parts.saturating_add(child.parts.saturating_mul(copies(expression, place)));
            (weight.is_constant, place) = (weight.is_constant && child.is_constant, place + 1);
            Ok(TreeNodeRecursion::Continue)
        })?;
        // The optimizer puts a constant's value in its place.
        let builds = weight.is_constant
            && matches!(expression, Expr::ScalarFunction(call) if can_grow(&call.func))
            && !is_null(expression);
        Ok(Weight {
            parts: weight.parts.saturating_add(if builds { BUILT_BYTES / PART_BYTES } else { 0 }),
            ..weight
        })
    }
}

/// Whether it is plainly NULL, as the pattern of a filter that was not given is.
fn is_null(expression: &Expr) -> bool {
    match expression {
        Expr::Literal(value, _) => value.is_null(),
        Expr::Cast(cast) => is_null(&cast.expr),
        Expr::ScalarFunction(call) => {
            matches!(call.name(), "replace" | "regexp_replace") && call.args.first().is_some_and(is_null)
        }
        _ => false,
    }
}

/// How often the operand at this `place` may stand in what an `expression` is rewritten to.
fn copies(expression: &Expr, place: usize) -> usize {
    match expression {
        // `coalesce(a, b)` becomes `CASE WHEN a IS NOT NULL THEN a ELSE b END`.
        Expr::ScalarFunction(call) if call.func.short_circuits() && place + 1 < call.args.len() => 2,
        Expr::ScalarFunction(call)
            if call.name().starts_with("regexp_like") || call.name().starts_with("array_has") =>
        {
            4
        }
        Expr::Case(case) if case.expr.is_some() && place == 0 => case.when_then_expr.len().min(4),
        // A short one may become its conditions, and their negations.
        Expr::Case(Case { expr: None, when_then_expr: branches, .. })
            if branches.len() < 3 && place.is_multiple_of(2) && place < 2 * branches.len() =>
        {
            branches.len() + 1
        }
        Expr::InList(list) if place == 0 => list.list.len().clamp(1, 4),
        Expr::Between(_) | Expr::SetComparison(_) if place == 0 => 2,
        Expr::GroupingSet(_) => 16,
        Expr::BinaryExpr(test) => match test.op {
            Operator::RegexMatch
            | Operator::RegexIMatch
            | Operator::RegexNotMatch
            | Operator::RegexNotIMatch => 4,
            // `floor(a) = 1` becomes a range.
            Operator::Eq | Operator::NotEq | Operator::IsDistinctFrom | Operator::IsNotDistinctFrom => {
                1 + usize::from(matches!(
                    if place == 0 { &*test.left } else { &*test.right },
                    Expr::ScalarFunction(_)
                ))
            }
            _ => 1,
        },
        _ => 1,
    }
}
