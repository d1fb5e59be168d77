//! Accepts connections, each with handlers of its own.

use std::sync::Arc;

use axum::serve::Listener;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion_postgres::pgwire::api::auth::StartupHandler;
use datafusion_postgres::pgwire::api::cancel::{CancelHandler, DefaultCancelHandler};
use datafusion_postgres::pgwire::api::query::{ExtendedQueryHandler, SimpleQueryHandler};
use datafusion_postgres::pgwire::api::{ConnectionManager, PgWireServerHandlers};
use datafusion_postgres::pgwire::tokio::process_socket;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Port};
use crate::app::App;

pub(super) const CONNECTIONS: usize = 100;

/// Serves until `stop`, which closes the connections: they only read, so nothing is lost.
pub(crate) async fn serve(app: App, mut listener: TcpListener, stop: CancellationToken) {
    let port = Arc::new(Port {
        manager: Arc::new(ConnectionManager::new()),
        places: Arc::new(Semaphore::new(CONNECTIONS)),
        cursor_memory: Arc::new(GreedyMemoryPool::new(app.config.limits.memory / 2)),
        app,
    });
    let mut tasks = JoinSet::new();
    while let Some((socket, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        while tasks.try_join_next().is_some() {}
        tasks.spawn(process_socket(socket, None, Connection::new(port.clone())));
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
