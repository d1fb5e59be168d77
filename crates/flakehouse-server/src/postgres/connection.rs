//! One client, and what holds for each of its messages.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion_postgres::pgwire::api::{ConnectionGuard, ConnectionHandle, ConnectionManager};
use flakehouse::Projects;
use flakehouse::limits::Guard;
use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};

use super::commands::{self, Command};
use super::error::State;
use super::session::{Cursor, Session};
use super::wire::Rows;
use crate::app::App;
use crate::problem::Problem;
use crate::query::screen;

/// What all connections share.
pub(super) struct Port {
    pub(super) app: App,
    pub(super) manager: Arc<ConnectionManager>,
    pub(super) places: Arc<Semaphore>,
    /// A share of the queries' memory, so that forgotten cursors cannot take it all.
    pub(super) cursor_memory: Arc<dyn MemoryPool>,
}

#[derive(Clone)]
pub(super) struct Connection {
    port: Arc<Port>,
    pub(super) signed_in: Arc<OnceLock<SignedIn>>,
}

pub(super) struct SignedIn {
    pub(super) secret: Option<String>,
    pub(super) session: Mutex<Session>,
    /// A cancel request finds the running query by it.
    pub(super) handle: Arc<ConnectionHandle>,
    pub(super) _place: OwnedSemaphorePermit,
    pub(super) _registration: ConnectionGuard,
}

impl Deref for Connection {
    type Target = Port;

    fn deref(&self) -> &Port {
        &self.port
    }
}

impl Connection {
    pub(super) fn new(port: Arc<Port>) -> Self {
        Self { port, signed_in: Arc::default() }
    }

    pub(super) fn client(&self) -> Result<&SignedIn, Problem> {
        self.signed_in.get().ok_or_else(|| State::ProtocolViolation.because("sign in first"))
    }

    pub(super) async fn session(&self) -> Result<MutexGuard<'_, Session>, Problem> {
        Ok(self.client()?.session.lock().await)
    }

    /// The token is checked at every step, so revoking it ends its connections too.
    pub(super) async fn projects(&self) -> Result<Projects, Problem> {
        Ok(self.app.keyring.identify(self.client()?.secret.as_deref()).await?.projects())
    }

    /// Whether the client may go on, with `command` or with reading a portal.
    pub(super) async fn admit(&self, session: &Session, command: Option<&Command>) -> Result<(), Problem> {
        self.projects().await?;
        if command.is_some_and(Command::recovers) { Ok(()) } else { session.require_sound() }
    }

    pub(super) async fn parse(&self, sql: String) -> Result<Vec<Command>, Problem> {
        self.projects().await?;
        screen::length(&sql)?;
        self.app.limited(|_| async move { commands::parse(&sql) }).await
    }

    /// Keeps rows for later, and counts them as the memory of a query for that long.
    pub(super) fn hold(&self, rows: Rows, scrolls: bool) -> Result<Cursor, Problem> {
        let counted = Guard::new(self.app.runner.store.runtime().memory_pool.clone()).keep(rows.batch())?;
        let share = MemoryConsumer::new("Cursor").register(&self.cursor_memory);
        share.try_grow(counted.size()).map_err(|full| Problem {
            detail: "open cursors may take half of the server's memory limit; close some, or read fewer rows"
                .into(),
            ..full.into()
        })?;
        Ok(Cursor::new(rows, scrolls, [counted, share]))
    }
}
