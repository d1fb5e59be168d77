//! The client's last step: makes an optimized plan fit to travel, and hands it to Ballista.

use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::config::BallistaConfig;
use ballista_core::planner::{BallistaQueryPlanner, scans_only_information_schema};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::Transformed;
use datafusion::common::tree_node::TreeNodeRecursion::{self, Continue, Stop};
use datafusion::common::{DFSchema, Result, ScalarValue, not_impl_err};
use datafusion::datasource::source_as_provider;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan, Projection, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion_proto::protobuf::LogicalPlanNode;
use flakehouse::{ReplayTasks, StoredTable};

use super::{Codec, nested, windows};

#[derive(Debug)]
pub(crate) struct Planner(BallistaQueryPlanner<LogicalPlanNode>);

impl Planner {
    pub(crate) fn new(scheduler_url: String, config: BallistaConfig) -> Self {
        Self(BallistaQueryPlanner::with_extension(scheduler_url, config, Arc::new(Codec)))
    }
}

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if scans_only_information_schema(plan)? || !reads_a_table(plan)? {
            return DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await;
        }
        plan.apply_with_subqueries(refuse_unportable)?;
        let portable = plan.clone().transform_up_with_subqueries(portable)?.data;
        self.0.create_physical_plan(&portable, session).await
    }
}

fn reads_a_table(plan: &LogicalPlan) -> Result<bool> {
    let is_scan = |node: &LogicalPlan| matches!(node, LogicalPlan::TableScan(_));
    Ok(plan.apply_with_subqueries(|node| Ok(if is_scan(node) { Stop } else { Continue }))? == Stop)
}

fn refuse_unportable(node: &LogicalPlan) -> Result<TreeNodeRecursion> {
    let is_ours = |table: Arc<dyn TableProvider>| table.is::<StoredTable>() || table.is::<ReplayTasks>();
    match node {
        LogicalPlan::TableScan(scan) if !is_ours(source_as_provider(&scan.source)?) => {
            not_impl_err!("{} is not in the store, so executors cannot read it", scan.table_name)
        }
        LogicalPlan::RecursiveQuery(_) => not_impl_err!("a cluster cannot run WITH RECURSIVE"),
        _ => Ok(Continue),
    }
}

fn portable(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match node {
        LogicalPlan::Window(_) => windows::rewrite(node),
        LogicalPlan::EmptyRelation(empty) if !empty.schema.fields().is_empty() => {
            with_explicit_columns(empty).map(Transformed::yes)
        }
        LogicalPlan::SubqueryAlias(alias) => nested::nest(alias).map(Transformed::yes),
        _ => Ok(Transformed::no(node)),
    }
}

/// A serialized empty relation loses its columns. A projection keeps them.
fn with_explicit_columns(EmptyRelation { produce_one_row, schema }: EmptyRelation) -> Result<LogicalPlan> {
    let nulls = schema.iter().map(|(table, field)| {
        Ok(lit(ScalarValue::try_from(field.data_type())?).alias_qualified(table.cloned(), field.name()))
    });
    let bare = EmptyRelation { produce_one_row, schema: Arc::new(DFSchema::empty()) };
    let projection =
        Projection::try_new(nulls.collect::<Result<_>>()?, Arc::new(LogicalPlan::EmptyRelation(bare)))?;
    Ok(LogicalPlan::Projection(projection))
}
