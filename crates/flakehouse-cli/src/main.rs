//! The `flakehouse` command.

mod app;
mod cli;
mod commands;
mod exit;
mod host;
mod output;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    // Planning recurses, and an unoptimized build's frames are large.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(16 << 20).build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(cli.run()));
    outcome.unwrap_or_else(|error| exit::report(&error))
}
