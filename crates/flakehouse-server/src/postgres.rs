//! Opens the Postgres port, under the same access rules and limits as HTTP.

use async_trait::async_trait;
use axum::serve::Listener;
use flakehouse::serving::Refusal;
use flakehouse::{Projects, Queries, Store};
use flakehouse_postgres::{Host, Port, Work};
use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::app::App;

/// Serves until `stop`, which closes the connections.
pub(crate) async fn serve(app: App, mut listener: TcpListener, stop: CancellationToken) {
    let (port, mut tasks) = (Port::new(app), JoinSet::new());
    while let Some((socket, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        while tasks.try_join_next().is_some() {}
        tasks.spawn(port.answer(socket));
    }
}

#[async_trait]
impl Host for App {
    fn store(&self) -> &Store {
        &self.runner.store
    }

    fn queries(&self) -> &Queries {
        &self.config.queries
    }

    fn row_limit(&self) -> usize {
        self.config.limits.rows
    }

    fn cursor_bytes(&self) -> usize {
        self.config.limits.memory / 2
    }

    async fn identify(&self, password: Option<&str>) -> Result<Projects, Refusal> {
        Ok(self.keyring.identify(password).await?.projects())
    }

    async fn run(&self, work: Work) -> Result<(), Refusal> {
        Ok(self.limited(|guard| work(guard).map(Ok)).await?)
    }
}
