//! Runs a plan on our threads, for a reader on any other.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::DataFrame;
use flakehouse::ScanExec;
use futures::{StreamExt, TryStreamExt};

use crate::threads::runtime;

/// A plan that is ready to run, and the columns that its rows are given.
#[derive(Debug, Clone)]
pub(crate) struct Execution {
    pub(crate) plan: Arc<dyn ExecutionPlan>,
    pub(crate) schema: SchemaRef,
    context: Arc<TaskContext>,
}

impl Execution {
    pub(crate) async fn plan(frame: &DataFrame) -> Result<Self> {
        let mut plan = frame.create_physical_plan().await?;
        // A sort that the scan's order satisfies has left no operator behind.
        if !frame.logical_plan().exists(|node| Ok(matches!(node, LogicalPlan::Sort(_))))? {
            plan = unordered(plan)?;
        }
        Ok(Self { schema: nullable(&plan.schema()), plan, context: Arc::new(frame.task_ctx()) })
    }

    pub(crate) fn with_schema(self, schema: SchemaRef) -> Self {
        Self { schema, ..self }
    }

    pub(crate) fn partitions(&self) -> usize {
        self.plan.output_partitioning().partition_count()
    }

    /// The rows of these partitions, as they come. Dropping the stream stops the work.
    pub(crate) fn start(&self, partitions: Range<usize>) -> Result<SendableRecordBatchStream> {
        let runtime = runtime()?;
        let mut rows = RecordBatchReceiverStream::builder(self.schema.clone(), 2 * partitions.len().max(1));
        for partition in partitions {
            let (Self { plan, schema, context }, sender) = (self.clone(), rows.tx());
            let work = async move {
                let mut batches = plan.execute(partition, context)?;
                while let Some(batch) = batches.try_next().await? {
                    if batch.num_rows() > 0 && sender.send(conform(&batch, &schema)).await.is_err() {
                        break;
                    }
                }
                Ok(())
            };
            rows.spawn_on(work, &runtime);
        }
        // A panic must not unwind into the reader's C frames.
        let rows = AssertUnwindSafe(rows.build()).catch_unwind();
        let rows =
            rows.map(|batch| batch.unwrap_or_else(|_| internal_err!("a thread of the query panicked")));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), rows)))
    }
}

/// Spares the merge of their files to the scans whose rows go straight to the output.
fn unordered(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let rewritten = plan.transform_down(|node| {
        if let Some(scan) = node.downcast_ref::<ScanExec>() {
            return Ok(Transformed::yes(Arc::new(scan.unordered()) as _));
        }
        let passes_rows_on = node.is::<ProjectionExec>() || node.is::<FilterExec>() || node.is::<UnionExec>();
        let goes_on = passes_rows_on && node.fetch().is_none();
        Ok(Transformed::new(
            node,
            false,
            if goes_on { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Jump },
        ))
    });
    rewritten.data()
}

/// A plan's word on nulls is not always kept, and a reader would trust it.
pub(crate) fn nullable(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The C interface carries no types with a batch, so one of another type would be read as garbage.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let exact = CastOptions { safe: false, ..CastOptions::default() };
    let columns =
        batch.columns().iter().zip(schema.fields()).map(|(column, field)| match field.data_type() {
            kind if kind == column.data_type() => Ok(column.clone()),
            kind => cast_with_options(column, kind, &exact),
        });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)?)
}
