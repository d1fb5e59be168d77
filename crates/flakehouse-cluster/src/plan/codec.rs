//! Serializes the tables of a plan: stored ones, the tasks of a recompute, and [`Nested`] plans.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, Result, TableReference, not_impl_err};
use datafusion::datasource::ViewTable;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Extension, LogicalPlan};
use datafusion_proto::bytes::{
    logical_plan_from_bytes_with_extension_codec, logical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use flakehouse::{ReplayTasks, StoredTable};

use super::nested::Nested;

// What each kind of table starts with. A stored one is a JSON array.
const PLAN: &[u8] = b"plan:";
const REPLAY: &[u8] = b"replay:";

#[derive(Debug)]
pub(crate) struct Codec;

impl LogicalExtensionCodec for Codec {
    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if let Some(Nested(plan)) = table.downcast_ref() {
            out.extend(PLAN);
            out.extend(logical_plan_to_bytes_with_extension_codec(plan, self)?);
            return Ok(());
        }
        if let Some(tasks) = table.downcast_ref::<ReplayTasks>() {
            out.extend(REPLAY);
            return serde_json::to_writer(out, tasks).map_err(external);
        }
        let Some(table) = table.downcast_ref::<StoredTable>() else {
            return not_impl_err!("a cluster cannot read {name}");
        };
        out.extend(table.encode()?);
        Ok(())
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        _: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        if let Some(plan) = bytes.strip_prefix(PLAN) {
            let plan = logical_plan_from_bytes_with_extension_codec(plan, context, self)?;
            return Ok(Arc::new(ViewTable::new(plan, None)));
        }
        if let Some(tasks) = bytes.strip_prefix(REPLAY) {
            return Ok(Arc::new(serde_json::from_slice::<ReplayTasks>(tasks).map_err(external)?));
        }
        Ok(Arc::new(StoredTable::decode(bytes, schema, &context.runtime_env())?))
    }

    fn try_encode(&self, extension: &Extension, _: &mut Vec<u8>) -> Result<()> {
        not_impl_err!("a cluster cannot run {}", extension.node.name())
    }

    fn try_decode(&self, _: &[u8], _: &[LogicalPlan], _: &TaskContext) -> Result<Extension> {
        not_impl_err!("a cluster runs no custom plan nodes")
    }
}

pub(super) fn external(error: serde_json::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}
