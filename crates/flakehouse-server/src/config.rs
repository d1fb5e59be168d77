//! What an operator chooses.

use std::time::Duration;

use flakehouse::Queries;

use crate::Target;

/// How a [`Server`](crate::Server) listens, and what it allows.
#[derive(Debug, Clone)]
pub struct Config {
    /// The `HOST:PORT` for HTTP. Port 0 takes a free one.
    pub listen: String,
    /// The `HOST:PORT` for the Postgres wire protocol, if it is wanted.
    pub postgres: Option<String>,
    /// The named queries, each of which becomes a route.
    pub queries: Queries,
    /// Whether anyone who can connect may do anything, beyond loopback too, while no token exists.
    pub allow_anonymous: bool,
    /// The web origins, such as `https://grafana.example.com`, whose pages may call the routes.
    pub cors_origins: Vec<String>,
    /// The pause between rounds of refreshing, compacting and notifying. `None` turns them off.
    pub upkeep: Option<Duration>,
    /// Where to announce events.
    pub targets: Vec<Target>,
    /// The bounds on each caller's work.
    pub limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8080".into(),
            postgres: None,
            queries: Queries::built_in(),
            allow_anonymous: false,
            cors_origins: Vec::new(),
            upkeep: Some(Duration::from_secs(5)),
            targets: Vec::new(),
            limits: Limits::default(),
        }
    }
}

/// Bounds that hold for HTTP and Postgres alike.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How long one query may run.
    pub time: Duration,
    /// The bytes that all running queries share. Past it they spill to disk, or fail.
    pub memory: usize,
    /// The rows in one answer.
    pub rows: usize,
    /// How many queries run at once.
    pub queries: usize,
    /// The bytes of one upload, as sent.
    pub upload_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            memory: 1 << 30,
            rows: 100_000,
            queries: 8,
            upload_bytes: 1 << 30,
        }
    }
}
