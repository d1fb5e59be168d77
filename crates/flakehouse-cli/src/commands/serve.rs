//! `serve`: the server, its logs, and the signals that stop it.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use flakehouse_server::{Config, Limits, Mount, Server};
use indicatif::ProgressDrawTarget;
use tracing_subscriber::EnvFilter;

use crate::app::App;

#[derive(Args)]
#[command(after_help = super::notify::VARIABLES)]
pub(crate) struct Serve {
    /// Where to serve HTTP and the dashboard; port 0 takes a free one
    #[arg(long, env = "FLAKEHOUSE_LISTEN", value_name = "HOST:PORT", default_value_t = Config::default().listen)]
    listen: String,
    /// Where to serve the Postgres protocol [default: nowhere]
    #[arg(long, env = "FLAKEHOUSE_POSTGRES", value_name = "HOST:PORT")]
    postgres: Option<String>,
    /// The path under which a proxy serves it, such as /flakes
    #[arg(long, env = "FLAKEHOUSE_BASE_PATH", value_name = "PATH")]
    base_path: Option<String>,
    /// The dashboard's address, for the commands that pages show [default: what each request tells]
    #[arg(long, env = "FLAKEHOUSE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// While the store has no tokens, let anyone read and change everything, beyond loopback too
    #[arg(long)]
    allow_anonymous: bool,
    /// A web origin whose pages may call the routes, such as https://example.com; repeatable
    #[arg(long, value_name = "ORIGIN")]
    cors_origin: Vec<String>,
    /// The pause between rounds of refreshing, compacting and notifying; 0 turns them off
    #[arg(long, value_name = "SECONDS", default_value_t = Config::default().upkeep.unwrap_or_default().as_secs())]
    upkeep: u64,
    /// How logs are written to standard error; FLAKEHOUSE_TRACE=warn leaves out the requests
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    pub(crate) log: Log,
    #[command(flatten)]
    limits: Bounds,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Log {
    Json,
    Text,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct Bounds {
    /// How long one query may run
    #[arg(long, value_name = "SECONDS", value_parser = positive::<u64>(), default_value_t = Limits::default().time.as_secs())]
    time_limit: u64,
    /// The memory that all callers' queries share; --memory-limit bounds upkeep and uploads
    #[arg(long, value_name = "SIZE", default_value_t = ByteSize(Limits::default().memory as u64))]
    query_memory: ByteSize,
    /// The rows in one answer
    #[arg(long, value_name = "N", value_parser = positive::<usize>(), default_value_t = Limits::default().rows)]
    row_limit: usize,
    /// How many queries run at once
    #[arg(long, value_name = "N", value_parser = positive::<usize>(), default_value_t = Limits::default().queries)]
    concurrency: usize,
    /// The size of one upload, as sent
    #[arg(long, value_name = "SIZE", default_value_t = ByteSize(Limits::default().upload_bytes))]
    upload_limit: ByteSize,
}

fn positive<T: TryFrom<u64> + Clone + Send + Sync>() -> RangedU64ValueParser<T> {
    (1..=100_000_000).into()
}

impl Serve {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let Bounds { time_limit, query_memory, row_limit, concurrency, upload_limit } = self.limits;
        let config = Config {
            listen: self.listen,
            postgres: self.postgres,
            queries: app.queries()?,
            allow_anonymous: self.allow_anonymous,
            cors_origins: self.cors_origin,
            upkeep: (self.upkeep > 0).then(|| Duration::from_secs(self.upkeep)),
            targets: super::notify::targets(self.public_url.as_deref())?,
            limits: Limits {
                time: Duration::from_secs(time_limit),
                memory: query_memory.as_u64().try_into()?,
                rows: row_limit,
                queries: concurrency,
                upload_bytes: upload_limit.as_u64(),
            },
        };
        let mount = Mount::new(&self.base_path.unwrap_or_default(), self.public_url.as_deref())?;
        serve(app, config, mount).await
    }
}

impl Log {
    /// Logs what `FLAKEHOUSE_TRACE` selects, or else what `filter` does.
    pub(crate) fn start(self, filter: &str) {
        let filter = EnvFilter::try_from_env("FLAKEHOUSE_TRACE").unwrap_or_else(|_| filter.into());
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        // The first log of a process stays.
        drop(match self {
            Self::Json => logs.json().flatten_event(true).try_init(),
            Self::Text => logs.with_ansi(console::colors_enabled_stderr()).try_init(),
        });
    }
}

/// Prints the addresses, and serves until SIGINT or SIGTERM.
pub(super) async fn serve(app: &App, config: Config, mount: Mount) -> Result<()> {
    app.bar.set_draw_target(ProgressDrawTarget::hidden());
    let stop = stop_signal()?;
    let server = Server::bind_at(app.store.clone(), config, mount.clone()).await?;
    app.print(format!("Serving {} at http://{}{}", app.location, server.address(), mount.base_path()))?;
    if let Some(address) = server.postgres_address() {
        app.print(format!("Serving SQL at postgres://flakehouse@{address}/flakehouse"))?;
    }
    server.run(stop).await;
    Ok(())
}

/// Answers one client until it closes standard input.
pub(crate) async fn mcp(app: &App) -> Result<()> {
    app.bar.set_draw_target(ProgressDrawTarget::hidden());
    let mut config = Config { queries: app.queries()?, ..Config::default() };
    if let Some(limit) = app.options.memory_limit {
        config.limits.memory = limit.as_u64().try_into()?;
    }
    Ok(flakehouse_server::serve_mcp(app.store.clone(), config, app.options.project.clone()).await?)
}

/// It listens from the call on, so that a signal during the start is not lost.
#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

/// Writes warnings, or what `FLAKEHOUSE_TRACE` selects, to standard error.
pub fn log_warnings() {
    Log::Text.start("flakehouse=warn,flakehouse_server=warn");
}
