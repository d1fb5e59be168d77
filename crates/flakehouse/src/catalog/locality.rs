//! Tells from its plan whether a model gives the same rows when it is run on some cases, or some
//! launches, at a time.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinType};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Volatility};

use super::{INCIDENTS, Kept, LAUNCH_INDEX, Model, ModelError, Models, Views};
use crate::engine::{Step, analyzed, input};
use crate::limits::Guard;
use crate::schema;

/// For each key, the columns of a plan's output that hold it. A plan that reads no rows of any case
/// or launch has none of this.
type Lineage = Option<Vec<BTreeSet<usize>>>;

impl Views {
    /// Refuses a team's model that does not plan, or cannot be kept up as its header says.
    pub(crate) fn admit(models: &Models, model: &Model, guard: &Guard) -> Result<(), ModelError> {
        let invalid = |reason: String| ModelError::Invalid { name: model.name.clone(), reason };
        let unplanned = |error: crate::Error| invalid(error.message());
        let mut views = Self::new(models.clone());
        if let Kept::PerCase { .. } = model.kept {
            let runs = views.plan("case_runs").map_err(Into::into).and_then(analyzed).map_err(unplanned)?;
            views = views.bind("case_runs", input("case_runs", schema::stored(runs.schema().as_arrow())));
        }
        let plan = views.definition(model).map_err(Into::into).and_then(analyzed).map_err(unplanned)?;
        let names: Vec<_> = plan.schema().fields().iter().map(|field| field.name().as_str()).collect();
        if let Some(name) = names.iter().find(|name| **name == "project" || name.starts_with('_')) {
            return Err(invalid(format!("a column cannot be named {name}")));
        }
        if let Some(name) = itertools::Itertools::duplicates(names.iter()).next() {
            return Err(invalid(format!("two columns are named {name}")));
        }
        let (keys, unit): (&[&str], _) = match model.kept {
            Kept::PerCase { .. } => (&["case_id"], "case"),
            Kept::PerLaunch => (&["launch_id", "environment"], "launch"),
            _ => return Ok(()),
        };
        let refused = |reason| ModelError::NotIncremental { name: model.name.clone(), reason };
        if let Some(function) = unsteady_function(&plan) {
            return Err(refused(format!("{function}() gives another value at each refresh")));
        }
        let step = Step::new(plan, Some(guard.clone())).map_err(unplanned)?;
        let check = Check { models, kept: model.kept, keys, unit };
        let lineage = check.lineage(step.plan()).map_err(refused)?;
        let holds = |(place, key): (usize, &&str)| {
            let column = step.schema().index_of(key).ok();
            lineage.as_ref().zip(column).is_some_and(|(lineage, column)| lineage[place].contains(&column))
        };
        if !keys.iter().enumerate().all(holds) {
            return Err(refused(format!("each row must have its {unit}'s own {}", keys.join(" and "))));
        }
        Ok(())
    }
}

fn unsteady_function(plan: &LogicalPlan) -> Option<String> {
    let mut found = None;
    let _ = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expression| {
            expression.apply(|part| {
                if let Expr::ScalarFunction(call) = part
                    && call.func.signature().volatility != Volatility::Immutable
                {
                    found = Some(call.name().to_owned());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    });
    found
}

struct Check<'a> {
    models: &'a Models,
    kept: Kept,
    keys: &'a [&'a str],
    unit: &'a str,
}

impl Check<'_> {
    fn lineage(&self, node: &LogicalPlan) -> Result<Lineage, String> {
        let mut subqueries = Vec::new();
        let _ = node.apply_subqueries(|subquery| {
            subqueries.push(subquery.clone());
            Ok(TreeNodeRecursion::Continue)
        });
        for subquery in &subqueries {
            if self.lineage(subquery)?.is_some() {
                return Err(self.across("a subquery", "match on"));
            }
        }
        if let Some(table) = Step::input_of(node) {
            return self.of_input(&table, node.schema());
        }
        let mut inputs =
            node.inputs().into_iter().map(|input| self.lineage(input)).collect::<Result<Vec<_>, _>>()?;
        if inputs.iter().all(Option::is_none) {
            return Ok(None);
        }
        let first = inputs[0].clone().unwrap_or_default();
        Ok(Some(match node {
            LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Subquery(_) => first,
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => first,
            LogicalPlan::Projection(projection) => {
                passed(&first, &projection.expr, projection.input.schema())
            }
            LogicalPlan::Aggregate(aggregate) => {
                let kept = passed(&first, &aggregate.group_expr, aggregate.input.schema());
                Some(kept)
                    .filter(|kept| is_whole(kept))
                    .ok_or_else(|| self.across("an aggregate", "GROUP BY"))?
            }
            LogicalPlan::Window(window) => {
                let is_local = |call: &Expr| {
                    let Expr::WindowFunction(call) = call.clone().unalias_nested().data else { return false };
                    is_whole(&passed(&first, &call.params.partition_by, window.input.schema()))
                };
                Some(first.clone())
                    .filter(|_| window.window_expr.iter().all(is_local))
                    .ok_or_else(|| self.across("a window", "PARTITION BY"))?
            }
            LogicalPlan::Unnest(unnest) => {
                let sources = || unnest.dependency_indices.iter().enumerate();
                first
                    .iter()
                    .map(|held| {
                        sources()
                            .filter(|(_, source)| held.contains(source))
                            .map(|(place, _)| place)
                            .collect()
                    })
                    .collect()
            }
            LogicalPlan::Union(_) => {
                let branches: Option<Vec<_>> = inputs.into_iter().collect();
                let branches =
                    branches.ok_or_else(|| format!("a branch of its UNION has rows of no {}", self.unit))?;
                branches
                    .iter()
                    .fold(first, |all, branch| all.iter().zip(branch).map(|(a, b)| a & b).collect())
            }
            LogicalPlan::Join(join) => self.of_join(join, inputs.remove(0), inputs.remove(0))?,
            LogicalPlan::Sort(_) | LogicalPlan::Limit(_) => {
                return Err(format!("its LIMIT counts the rows of more than one {}", self.unit));
            }
            other => return Err(format!("{} looks at more than one {}", other.display(), self.unit)),
        }))
    }

    fn of_input(&self, table: &str, schema: &DFSchema) -> Result<Lineage, String> {
        let model = self.models.by_id(table);
        let is_own_grain = match self.kept {
            // A refresh judges the cases again whose launches change, as by becoming incidents.
            Kept::PerCase { .. } if [INCIDENTS, LAUNCH_INDEX].contains(&table) => return Ok(None),
            Kept::PerCase { .. } => table == "case_runs",
            _ => matches!(table, "attempts" | "aliased_attempts"),
        };
        if !is_own_grain && model.is_none_or(|model| model.kept.as_str() != self.kept.as_str()) {
            let (name, kind) = (model.map_or(table, |model| &model.name), self.kept.as_str());
            return Err(format!(
                "it reads {name}, and a {kind} model reads only case_runs, views on that, and other {kind} models"
            ));
        }
        Ok(Some(self.keys.iter().map(|key| schema.as_arrow().index_of(key).into_iter().collect()).collect()))
    }

    fn of_join(&self, join: &Join, left: Lineage, right: Lineage) -> Result<Vec<BTreeSet<usize>>, String> {
        use JoinType::{
            Full, Inner, Left, LeftAnti, LeftMark, LeftSemi, Right, RightAnti, RightMark, RightSemi,
        };
        let matches_on_keys = match (&left, &right) {
            (Some(left), Some(right)) => {
                let (ours, theirs): (Vec<_>, Vec<_>) = join.on.iter().cloned().unzip();
                let (ours, theirs) =
                    (passed(left, &ours, join.left.schema()), passed(right, &theirs, join.right.schema()));
                ours.iter().zip(&theirs).all(|(ours, theirs)| !ours.is_disjoint(theirs))
            }
            // Rows that come from no case must not be kept for their own sake.
            (Some(_), None) => matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti | LeftMark),
            (None, _) => matches!(join.join_type, Inner | Right | RightSemi | RightAnti | RightMark),
        };
        if !matches_on_keys {
            return Err(self.across("a join", "match on"));
        }
        let nothing = || vec![BTreeSet::new(); self.keys.len()];
        let (left, right) = (left.unwrap_or_else(nothing), right.unwrap_or_else(nothing));
        let shifted = right
            .iter()
            .map(|held| held.iter().map(|place| place + join.left.schema().fields().len()).collect());
        Ok(match join.join_type {
            Inner => left.iter().zip(shifted).map(|(left, right)| left | &right).collect(),
            Left | LeftSemi | LeftAnti | LeftMark => left,
            Right => shifted.collect(),
            RightSemi | RightAnti | RightMark => right,
            Full => nothing(),
        })
    }

    fn across(&self, what: &str, remedy: &str) -> String {
        format!("{what} looks at more than one {}; it must {remedy} {}", self.unit, self.keys.join(" and "))
    }
}

fn is_whole(lineage: &[BTreeSet<usize>]) -> bool {
    lineage.iter().all(|held| !held.is_empty())
}

/// For each key, the places of the `expressions` that are just a column of `input` which holds it.
fn passed(lineage: &[BTreeSet<usize>], expressions: &[Expr], input: &DFSchema) -> Vec<BTreeSet<usize>> {
    let source = |expression: &Expr| {
        input.maybe_index_of_column(expression.clone().unalias_nested().data.try_as_col()?)
    };
    let places = |held: &BTreeSet<usize>| {
        (0..expressions.len())
            .filter(|&place| source(&expressions[place]).is_some_and(|source| held.contains(&source)))
            .collect()
    };
    lineage.iter().map(places).collect()
}
