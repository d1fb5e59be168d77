//! Binds the sockets, and runs until told to stop.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use flakehouse::Store;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::upkeep::Chore;
use crate::{Config, Mount, TokenError, postgres, routes};

/// How long work under way may go on after the order to stop. Cutting it off loses nothing.
const GRACE: Duration = Duration::from_secs(30);

/// A server that cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ServeError {
    #[error("cannot listen on {address}: {source}")]
    Listen { address: String, source: std::io::Error },
    #[error(
        "{0} is beyond loopback and the store has no tokens; make one with `flakehouse token create`, \
         or let anyone read and change everything with --allow-anonymous"
    )]
    Unprotected(SocketAddr),
    #[error(
        "the server has a public URL and the store has no tokens; make one with `flakehouse token create`, \
         or let anyone read and change everything with --allow-anonymous"
    )]
    Public,
    #[error(
        "a CORS origin is a scheme, a host and perhaps a port, such as https://example.com, unlike {0:?}"
    )]
    Origin(String),
    #[error("the query {query} has a parameter named {name}, which the server needs for paging; rename it")]
    Reserved { query: String, name: String },
    #[error("a base path is like /flakes, and begins with none of the server's own paths, unlike {0:?}")]
    BasePath(String),
    #[error("the public URL must be an http:// or https:// URL")]
    PublicUrl,
    #[error("the MCP client cannot be served: {0}")]
    Mcp(String),
    #[error("cannot start threads: {0}")]
    Threads(std::io::Error),
    #[error(transparent)]
    Tokens(#[from] TokenError),
    #[error(transparent)]
    Store(#[from] flakehouse::Error),
}

/// A server that holds its sockets and is ready to [`run`](Self::run).
pub struct Server {
    app: App,
    router: Router,
    http: Socket,
    postgres: Option<Socket>,
}

struct Socket {
    listener: TcpListener,
    address: SocketAddr,
}

impl Socket {
    async fn bind(app: &App, address: &str) -> Result<Self, ServeError> {
        let failed = |source| ServeError::Listen { address: address.into(), source };
        let wanted: Vec<_> = tokio::net::lookup_host(address).await.map_err(failed)?.collect();
        if let Some(exposed) = wanted.iter().find(|address| !address.ip().is_loopback())
            && !(app.keyring.is_required() || app.config.allow_anonymous)
        {
            return Err(ServeError::Unprotected(*exposed));
        }
        let listener = TcpListener::bind(&wanted[..]).await.map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener })
    }
}

impl Server {
    /// Reads the store's tokens and binds the sockets.
    pub async fn bind(store: Store, config: Config) -> Result<Self, ServeError> {
        Self::bind_at(store, config, Mount::default()).await
    }

    /// Like [`Self::bind`], behind a proxy.
    pub async fn bind_at(store: Store, config: Config, mount: Mount) -> Result<Self, ServeError> {
        let app = App::new(store, config, mount).await?;
        if app.mount.is_public() && !(app.keyring.is_required() || app.config.allow_anonymous) {
            return Err(ServeError::Public);
        }
        let (router, http) = (routes::router(app.clone())?, Socket::bind(&app, &app.config.listen).await?);
        let postgres = match &app.config.postgres {
            Some(address) => Some(Socket::bind(&app, address).await?),
            None => None,
        };
        Ok(Self { app, router, http, postgres })
    }

    /// Where HTTP is served.
    pub fn address(&self) -> SocketAddr {
        self.http.address
    }

    /// Where the Postgres protocol is served.
    pub fn postgres_address(&self) -> Option<SocketAddr> {
        self.postgres.as_ref().map(|socket| socket.address)
    }

    /// Serves until `stop` resolves, then gives requests and upkeep under way 30 seconds to finish.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { app, router, http, postgres } = self;
        let (stopping, mut tasks) = (CancellationToken::new(), JoinSet::new());
        let listener = http.listener.tap_io(|socket| socket.set_nodelay(true).unwrap_or_default());
        let http = axum::serve(listener, router).with_graceful_shutdown(stopping.clone().cancelled_owned());
        // axum retries a failed accept by itself, and never gives an error.
        tasks.spawn(async { http.await.unwrap_or_default() });
        if let Some(socket) = postgres {
            tasks.spawn(postgres::serve(app.clone(), socket.listener, stopping.clone()));
        }
        if let Some(pause) = app.config.upkeep {
            let targets = app.config.targets.iter().cloned().map(Chore::Notify);
            let digests =
                app.config.targets.iter().filter(|target| target.wants_digest()).cloned().map(Chore::Digest);
            for chore in [Chore::Refresh, Chore::Compact].into_iter().chain(targets).chain(digests) {
                tasks.spawn(chore.repeat(app.clone(), pause, stopping.clone()));
            }
        }
        stop.await;
        tracing::info!("stopping");
        stopping.cancel();
        if tokio::time::timeout(GRACE, tasks.join_all()).await.is_err() {
            tracing::warn!("work under way was cut off");
        }
    }
}
