//! Rewrites the window calls that would mean something else on an executor.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFunctionDefinition};

use super::pinned::pin;

pub(super) fn rewrite(window: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&window);
    window.map_expressions(|expression| {
        let name = names.save(&expression);
        let rewritten = expression.transform_up(|expression| match expression {
            Expr::WindowFunction(call) => Ok(Transformed::yes(portable(*call)?.into())),
            other => Ok(Transformed::no(other)),
        });
        Ok(rewritten?.update_data(|expression| name.restore(expression)))
    })
}

fn portable(mut call: WindowFunction) -> Result<WindowFunction> {
    let parameters = &mut call.params;
    // A serialized call loses its FILTER. The engine has moved it into the argument where it could.
    if parameters.filter.is_some() {
        let name = call.fun.name();
        return not_impl_err!(
            "a cluster cannot run {name}(...) FILTER (...) over a window; filter in a subquery instead"
        );
    }
    if let WindowFunctionDefinition::WindowUDF(function) = &mut call.fun
        && let Some(pinned) = pin(function, parameters.null_treatment == Some(NullTreatment::IgnoreNulls))
    {
        *function = pinned;
    }
    Ok(call)
}
