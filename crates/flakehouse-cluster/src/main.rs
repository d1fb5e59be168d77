//! The `flakehouse-cluster` command: Flakehouse's batch jobs on Apache DataFusion Ballista.

mod address;
mod cli;
mod client;
mod commands;
mod exit;
mod losses;
mod node;
mod plan;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| cli.log_filter().into()))
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
    // Planning recurses, so it runs on the workers and they get large stacks.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(64 << 20).build();
    let outcome =
        runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(runtime.spawn(cli.run()))?);
    outcome.map_or_else(|error| exit::report(&error), |()| ExitCode::SUCCESS)
}
