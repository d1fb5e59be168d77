//! Serializes Flakehouse's operators, on their way from the scheduler to the executors.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion_proto::bytes::{Serializeable, physical_plan_from_bytes, physical_plan_to_bytes};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use flakehouse::{DetachExec, ReplayExec, ReplayTasks, ScanExec, SortedExec, StoredTable};
use serde::{Deserialize, Serialize};

use super::codec::external;
use super::ranges::RangesExec;

type Plan = Arc<dyn ExecutionPlan>;

/// No protobuf message starts with a zero, so this tells ours from Ballista's.
const OURS: &[u8] = b"\0";

#[derive(Debug, Default)]
pub(crate) struct OperatorCodec(BallistaPhysicalExtensionCodec);

#[derive(Serialize, Deserialize)]
enum Operator {
    /// `schema` is an empty plan with the table's columns.
    Scan {
        table: Vec<u8>,
        schema: Vec<u8>,
        columns: Vec<usize>,
        filters: Vec<Vec<u8>>,
        partitions: usize,
    },
    Replay {
        tasks: ReplayTasks,
        partitions: usize,
    },
    Sorted {
        general: Vec<u8>,
        key: Option<usize>,
    },
    Detach,
}

impl Operator {
    fn of(node: &Plan) -> Result<Option<Self>> {
        if let Some(sorted) = node.downcast_ref::<SortedExec>() {
            return Ok(Some(Self::Sorted {
                general: physical_plan_to_bytes(sorted.general()?)?.into(),
                key: sorted.key(),
            }));
        }
        if node.is::<DetachExec>() {
            return Ok(Some(Self::Detach));
        }
        let Some(RangesExec { leaf, .. }) = node.downcast_ref() else { return Ok(None) };
        let partitions = leaf.output_partitioning().partition_count();
        if let Some(replay) = leaf.downcast_ref::<ReplayExec>() {
            return Ok(Some(Self::Replay { tasks: replay.tasks.clone(), partitions }));
        }
        let scan = leaf
            .downcast_ref::<ScanExec>()
            .ok_or_else(|| internal_datafusion_err!("{} has no ranges", leaf.name()))?;
        let schema = scan.table().schema();
        Ok(Some(Self::Scan {
            table: scan.table().encode()?,
            columns: scan
                .schema()
                .fields()
                .iter()
                .map(|field| schema.index_of(field.name()))
                .collect::<Result<_, _>>()?,
            schema: physical_plan_to_bytes(Arc::new(EmptyExec::new(schema)))?.into(),
            // Each filter runs again above the scan, so one that cannot travel is left out.
            filters: scan
                .filters()
                .iter()
                .filter_map(|filter| Some(filter.to_bytes().ok()?.into()))
                .collect(),
            partitions,
        }))
    }

    fn over(self, input: Plan, context: &TaskContext) -> Result<Plan> {
        Ok(match self {
            Self::Sorted { general, key } => {
                Arc::new(SortedExec::in_place_of(&physical_plan_from_bytes(&general, context)?, key, input)?)
            }
            Self::Detach => Arc::new(DetachExec::new(input)),
            Self::Replay { tasks, partitions } => {
                Arc::new(RangesExec::new(Arc::new(tasks.plan(partitions)), input))
            }
            Self::Scan { table, schema, columns, filters, partitions } => {
                let schema = physical_plan_from_bytes(&schema, context)?.schema();
                let table = StoredTable::decode(&table, schema.clone(), &context.runtime_env())?;
                let filters = filters
                    .iter()
                    .map(|filter| Expr::from_bytes_with_ctx(filter, context))
                    .collect::<Result<_>>()?;
                Arc::new(RangesExec::new(
                    Arc::new(ScanExec::try_new(
                        table,
                        schema.project(&columns)?.into(),
                        filters,
                        partitions,
                    )?),
                    input,
                ))
            }
        })
    }
}

impl PhysicalExtensionCodec for OperatorCodec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match (bytes.strip_prefix(OURS), inputs) {
            (Some(json), [input]) => {
                serde_json::from_slice::<Operator>(json).map_err(external)?.over(input.clone(), context)
            }
            _ => self.0.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Plan,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(operator) = Operator::of(&node)? else { return self.0.try_encode(node, out, converter) };
        out.extend(OURS);
        serde_json::to_writer(out, &operator).map_err(external)
    }
}
