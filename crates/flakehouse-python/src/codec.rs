//! Filters reach us serialized, with each function as its name. The caller's session may give that name
//! any meaning, so a filter that calls a function stays with the caller.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, TableReference, internal_err, not_impl_err};
use datafusion::execution::{
    SessionState, SessionStateBuilder, SessionStateDefaults, TaskContext, TaskContextProvider,
};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, ScalarUDF, Volatility, create_udf};
use datafusion_ffi::proto::logical_extension_codec::FFI_LogicalExtensionCodec;
use datafusion_proto::logical_plan::LogicalExtensionCodec;

/// Whether a filter means here what it means to the caller.
pub(crate) fn can_run(filter: &Expr) -> bool {
    let is_foreign = |part: &Expr| {
        Ok(matches!(
            part,
            Expr::ScalarFunction(_)
                | Expr::HigherOrderFunction(_)
                | Expr::ScalarSubquery(_)
                | Expr::Placeholder(_)
        ))
    };
    filter.exists(is_foreign).is_ok_and(|found| !found)
}

pub(crate) fn for_filters() -> FFI_LogicalExtensionCodec {
    // The codec holds this only weakly.
    static CONTEXT: LazyLock<Arc<SessionState>> = LazyLock::new(|| {
        let functions = SessionStateDefaults::default_higher_order_functions();
        Arc::new(SessionStateBuilder::new().with_higher_order_functions(functions).build())
    });
    let context: Arc<dyn TaskContextProvider> = CONTEXT.clone();
    FFI_LogicalExtensionCodec::new(Arc::new(AnyFunction), None, &context)
}

/// Decodes every function, the caller's own included, to one that only has its name.
#[derive(Debug)]
struct AnyFunction;

impl LogicalExtensionCodec for AnyFunction {
    fn try_decode_udf(&self, name: &str, _: &[u8]) -> Result<Arc<ScalarUDF>> {
        let refuse = Arc::new(|_: &[_]| internal_err!("a caller's function cannot run in Flakehouse"));
        Ok(Arc::new(create_udf(name, Vec::new(), DataType::Null, Volatility::Volatile, refuse)))
    }

    fn try_decode(&self, _: &[u8], _: &[LogicalPlan], _: &TaskContext) -> Result<Extension> {
        not_impl_err!("a filter holds no plan")
    }

    fn try_encode(&self, _: &Extension, _: &mut Vec<u8>) -> Result<()> {
        not_impl_err!("a filter holds no plan")
    }

    fn try_decode_table_provider(
        &self,
        _: &[u8],
        _: &TableReference,
        _: SchemaRef,
        _: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        not_impl_err!("a filter holds no table")
    }

    fn try_encode_table_provider(
        &self,
        _: &TableReference,
        _: Arc<dyn TableProvider>,
        _: &mut Vec<u8>,
    ) -> Result<()> {
        not_impl_err!("a filter holds no table")
    }
}
