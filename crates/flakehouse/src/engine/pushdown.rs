//! Keeps DataFusion's physical filter pushdown away from plans that read Flakehouse's tables.
//!
//! That rule finds columns by name. Over a join whose sides share a name, as `case_id` and
//! `launch_id` are shared, it can move a filter to the wrong side, and rows go missing with no error.
//! Our scans get their filters from the logical plan, so nothing is lost.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionContext;

use super::operator::{Plan, scans_ours};

#[derive(Debug)]
struct UnlessOurs {
    rule: Arc<dyn PhysicalOptimizerRule + Send + Sync>,
    /// Whether every input is one of our chunks in memory.
    in_memory: bool,
}

const NAME: &str = "FilterPushdown";

pub(super) fn guard_rules(builder: &mut SessionStateBuilder, in_memory: bool) {
    let rules = &mut builder.physical_optimizers().get_or_insert_with(PhysicalOptimizer::new).rules;
    for rule in rules.iter_mut().filter(|rule| rule.name().starts_with(NAME)) {
        *rule = Arc::new(UnlessOurs { rule: rule.clone(), in_memory });
    }
}

/// Guards a caller's `context`, unless that is done. Plans that read none of our tables stay as they were.
pub(crate) fn guard_filters(context: &SessionContext) {
    let shared = context.state_ref();
    let mut state = shared.write();
    if state.physical_optimizers().iter().any(|rule| rule.name().starts_with(NAME)) {
        let mut builder =
            SessionStateBuilder::new_from_existing(state.clone()).with_session_id(state.session_id().into());
        guard_rules(&mut builder, false);
        *state = builder.build();
    }
}

impl PhysicalOptimizerRule for UnlessOurs {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        if self.in_memory || scans_ours(&plan)? { Ok(plan) } else { self.rule.optimize(plan, options) }
    }

    fn name(&self) -> &str {
        "guarded_filter_pushdown"
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}
