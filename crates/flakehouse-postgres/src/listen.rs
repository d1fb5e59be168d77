//! Gives each connection handlers of its own.

use std::sync::Arc;

use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion_postgres::pgwire::api::auth::StartupHandler;
use datafusion_postgres::pgwire::api::cancel::{CancelHandler, DefaultCancelHandler};
use datafusion_postgres::pgwire::api::query::{ExtendedQueryHandler, SimpleQueryHandler};
use datafusion_postgres::pgwire::api::{ConnectionManager, PgWireServerHandlers};
use datafusion_postgres::pgwire::tokio::process_socket;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use crate::Host;
use crate::connection::{CONNECTIONS, Connection, Shared};

/// Serves Postgres clients.
pub struct Port(Arc<Shared>);

impl Port {
    /// A port without connections.
    pub fn new(host: impl Host) -> Self {
        Self(Arc::new(Shared {
            manager: Arc::new(ConnectionManager::new()),
            places: Arc::new(Semaphore::new(CONNECTIONS)),
            cursor_memory: Arc::new(GreedyMemoryPool::new(host.cursor_bytes())),
            host: Arc::new(host),
        }))
    }

    /// Answers one client until it leaves. Clients only read, so dropping the future loses nothing.
    pub fn answer(&self, socket: TcpStream) -> impl Future<Output = std::io::Result<()>> + use<> {
        process_socket(socket, None, Connection::new(self.0.clone()))
    }
}

impl PgWireServerHandlers for Connection {
    fn startup_handler(&self) -> Arc<impl StartupHandler> {
        Arc::new(self.clone())
    }

    fn simple_query_handler(&self) -> Arc<impl SimpleQueryHandler> {
        Arc::new(self.clone())
    }

    fn extended_query_handler(&self) -> Arc<impl ExtendedQueryHandler> {
        Arc::new(self.clone())
    }

    fn cancel_handler(&self) -> Arc<impl CancelHandler> {
        Arc::new(DefaultCancelHandler::new(self.manager.clone()))
    }
}
