//! Turns one statement into a plan, with the built-in functions and no way to any file.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference};
use datafusion::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner};
use datafusion::logical_expr::{
    AggregateUDF, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::sql::planner::SqlToRel;
use datafusion::sql::sqlparser::ast::Statement;

use crate::engine::with_engine;

/// Whatever a caller has registered, it does not change what a file means.
static BUILT_IN: LazyLock<SessionState> =
    LazyLock::new(|| with_engine(SessionStateBuilder::new_with_default_features()).build());

type Lookup<'a> = &'a dyn Fn(&str) -> Result<Arc<dyn TableProvider>>;

/// Plans `statement` over the tables that `lookup` gives.
pub(super) fn plan(statement: Statement, lookup: Lookup) -> Result<LogicalPlan> {
    SqlToRel::new(&Scope(lookup)).sql_statement_to_plan(statement)
}

struct Scope<'a>(Lookup<'a>);

impl ContextProvider for Scope<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        self.0(name.table()).map(provider_as_source)
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        BUILT_IN.expr_planners()
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        BUILT_IN.scalar_functions().get(name).cloned()
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        BUILT_IN.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        BUILT_IN.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        BUILT_IN.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        BUILT_IN.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        BUILT_IN.scalar_functions().keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        BUILT_IN.higher_order_functions().keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        BUILT_IN.aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        BUILT_IN.window_functions().keys().cloned().collect()
    }
}
