//! What HTTP, MCP and Postgres share in answering SQL from outside.

mod refusal;
pub mod screen;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::JoinSet;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;
pub use refusal::Refusal;

use crate::limits::Guard;
use crate::{Result, Session};

/// `state` with what it plans held to the limits of `guard`.
pub fn guarded(state: SessionState, guard: &Guard) -> SessionState {
    guard.install(SessionStateBuilder::new_from_existing(state)).build()
}

/// Starts on the blame of all failures, within the limits of `guard`, and stops when the result is dropped.
/// A `session` that has [prefetched](Session::prefetch) then computes it while a query that needs it is planned.
pub async fn blame_ahead(session: &Session, guard: &Guard) -> Result<JoinSet<()>> {
    session.blame_ahead(guarded(session.context().state(), guard)).await
}

/// Plans a statement that has passed the [`screen`], and makes sure that the plan only reads.
pub async fn plan(context: &SessionContext, statement: Statement, guard: &Guard) -> Result<DataFrame> {
    let state = guarded(context.state(), guard);
    let plan = state.statement_to_plan(statement).await?;
    Session::read_only().verify_plan(&plan)?;
    Ok(DataFrame::new(state, plan))
}

/// Which rows of a result are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Page {
    /// The rows to pass over.
    pub offset: usize,
    /// The most rows to give.
    pub size: usize,
    /// Whether to count the rows of all pages.
    pub counts: bool,
}

impl Page {
    /// Reads the page, and one row more to learn whether another page follows. The number is that of
    /// all pages' rows, if they were counted.
    pub async fn read(
        self,
        frame: DataFrame,
        guard: &Guard,
    ) -> Result<(SchemaRef, Vec<RecordBatch>, Option<usize>)> {
        let mut stream = frame.execute_stream().await?;
        let (mut skip, mut wanted, mut batches) = (self.offset, self.size.saturating_add(1), Vec::new());
        let (mut counted, mut total) = (Vec::new(), 0);
        while (wanted > 0 || self.counts)
            && let Some(batch) = stream.try_next().await?
        {
            let first = skip.min(batch.num_rows());
            let length = wanted.min(batch.num_rows() - first);
            if length > 0 {
                let rows = batch.slice(first, length);
                counted.push(guard.keep(&rows)?);
                batches.push(rows);
            }
            (skip, wanted, total) = (skip - first, wanted - length, total + batch.num_rows());
        }
        Ok((stream.schema(), batches, self.counts.then_some(total)))
    }
}
