//! Keeps DataFusion's physical filter pushdown away from plans that read Flakehouse's tables.
//!
//! That rule finds columns by name. Over a join whose sides share a name, as `case_id` and
//! `launch_id` are shared, it can move a filter to the wrong side, and rows go missing with no error.
//! Our scans get their filters from the logical plan, so nothing is lost.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use super::operator::Plan;
use super::rule::SortedInput;

#[derive(Debug)]
pub(super) struct UnlessOurs {
    pub(super) rule: Arc<dyn PhysicalOptimizerRule + Send + Sync>,
    pub(super) input: SortedInput,
}

impl PhysicalOptimizerRule for UnlessOurs {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        if self.input.reads_ours(&plan)? { Ok(plan) } else { self.rule.optimize(plan, options) }
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}
