//! A join can compare rows for hours within one poll. Its filter is the only place to stop it.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema};
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder};

use super::Guard;

/// `node`, and if it is a join, with a filter that fails once the query is stopped.
pub(super) fn stoppable(node: Arc<dyn ExecutionPlan>, guard: &Guard) -> Result<Arc<dyn ExecutionPlan>> {
    let checked = |filter: Option<&JoinFilter>, kind: &JoinType| {
        let filter = match (filter, kind) {
            (Some(filter), _) => filter.clone(),
            // Every pair is a row of the output, which is checked.
            (None, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full) => return None,
            (None, _) => JoinFilter::new(lit(true), Vec::new(), Schema::empty().into()),
        };
        let condition = Arc::new(Stoppable { inner: filter.expression().clone(), guard: guard.clone() });
        Some(JoinFilter::new(condition, filter.column_indices().to_vec(), filter.schema().clone()))
    };
    if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
        && let filter @ Some(_) = checked(join.filter(), join.join_type())
    {
        return Ok(Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(filter).build()?));
    }
    if let Some(join) = node.downcast_ref::<HashJoinExec>()
        && let filter @ Some(_) = checked(join.filter(), join.join_type())
    {
        return join.builder().with_filter(filter).build_exec();
    }
    Ok(node)
}

#[derive(Debug, Eq)]
struct Stoppable {
    inner: Arc<dyn PhysicalExpr>,
    guard: Guard,
}

impl PartialEq for Stoppable {
    fn eq(&self, other: &Self) -> bool {
        self.inner.eq(&other.inner)
    }
}

impl std::hash::Hash for Stoppable {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.inner.hash(state);
    }
}

impl fmt::Display for Stoppable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.inner, out)
    }
}

impl PhysicalExpr for Stoppable {
    fn evaluate(&self, pairs: &RecordBatch) -> Result<ColumnarValue> {
        self.guard.go_on()?;
        self.inner.evaluate(pairs)
    }

    fn return_field(&self, input: &Schema) -> Result<FieldRef> {
        self.inner.return_field(input)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        vec![&self.inner]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn PhysicalExpr>>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        Ok(Arc::new(Self { inner: children.swap_remove(0), guard: self.guard.clone() }))
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt_sql(out)
    }
}
