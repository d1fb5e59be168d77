//! One client, and what holds for each of its messages.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion_postgres::pgwire::api::{ConnectionGuard, ConnectionHandle, ConnectionManager};
use flakehouse::Projects;
use flakehouse::limits::Guard;
use flakehouse::serving::screen;
use futures::FutureExt;
use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore, oneshot};

use crate::Host;
use crate::commands::{self, Command};
use crate::error::{Problem, State};
use crate::session::{Cursor, Session};
use crate::wire::Rows;

pub(crate) const CONNECTIONS: usize = 100;

/// What all connections share.
pub(crate) struct Shared {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) manager: Arc<ConnectionManager>,
    pub(crate) places: Arc<Semaphore>,
    /// A share of the queries' memory, so that forgotten cursors cannot take it all.
    pub(crate) cursor_memory: Arc<dyn MemoryPool>,
}

#[derive(Clone)]
pub(crate) struct Connection {
    shared: Arc<Shared>,
    pub(crate) signed_in: Arc<OnceLock<SignedIn>>,
}

pub(crate) struct SignedIn {
    pub(crate) secret: Option<String>,
    pub(crate) session: Mutex<Session>,
    /// A cancel request finds the running query by it.
    pub(crate) handle: Arc<ConnectionHandle>,
    pub(crate) _place: OwnedSemaphorePermit,
    pub(crate) _registration: ConnectionGuard,
}

impl Deref for Connection {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Connection {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, signed_in: Arc::default() }
    }

    pub(crate) fn client(&self) -> Result<&SignedIn, Problem> {
        self.signed_in.get().ok_or_else(|| State::ProtocolViolation.because("sign in first"))
    }

    pub(crate) async fn session(&self) -> Result<MutexGuard<'_, Session>, Problem> {
        Ok(self.client()?.session.lock().await)
    }

    /// The token is checked at every step, so revoking it ends its connections too.
    pub(crate) async fn projects(&self) -> Result<Projects, Problem> {
        Ok(self.host.identify(self.client()?.secret.as_deref()).await?)
    }

    /// Whether the client may go on, with `command` or with reading a portal.
    pub(crate) async fn admit(&self, session: &Session, command: Option<&Command>) -> Result<(), Problem> {
        self.projects().await?;
        if command.is_some_and(Command::recovers) { Ok(()) } else { session.require_sound() }
    }

    pub(crate) async fn parse(&self, sql: String) -> Result<Vec<Command>, Problem> {
        self.projects().await?;
        screen::length(&sql)?;
        self.on_host(|_| async move { commands::parse(&sql) }).await
    }

    /// Runs `work` under the host's limits.
    pub(crate) async fn on_host<T, F>(
        &self,
        work: impl FnOnce(Guard) -> F + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Problem>> + Send + 'static,
    {
        let (send, outcome) = oneshot::channel();
        self.host.run(Box::new(|guard| work(guard).map(|done| drop(send.send(done))).boxed())).await?;
        outcome.await.map_err(Problem::invalid_sql)?
    }

    /// Keeps rows for later, and counts them as the memory of a query for that long.
    pub(crate) fn hold(&self, rows: Rows, scrolls: bool) -> Result<Cursor, Problem> {
        let counted = Guard::new(self.host.store().runtime().memory_pool.clone()).keep(rows.batch())?;
        let share = MemoryConsumer::new("Cursor").register(&self.cursor_memory);
        share.try_grow(counted.size()).map_err(|full| Problem {
            detail: "open cursors may take half of the server's memory limit; close some, or read fewer rows"
                .into(),
            ..full.into()
        })?;
        Ok(Cursor::new(rows, scrolls, [counted, share]))
    }
}
