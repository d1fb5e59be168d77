//! The `flakehouse` command, as a library for the two programs that carry it: its own binary, and the
//! Python package. What else is public here is what that package shares with it, and may change with any release.

mod app;
mod cli;
mod commands;
mod exit;
mod host;
mod options;
mod output;
mod own_table;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use tokio::runtime::{Builder, Runtime};

pub use commands::import::TableFlags;
pub use commands::serve::log_warnings;
pub use exit::is_unavailable;
pub use host::{stored, upload};

/// Runs a command line, whose first word is the program's name. It takes over the process's log, and
/// exits by itself after `--help` or a wrong flag.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let matches = cli::Cli::command().get_matches_from(arguments);
    let cli = cli::Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // A shuffle that spills keeps a file open for each batch that waits.
    rlimit::increase_nofile_limit(1 << 16).ok();
    let threads = cli.threads(std::thread::available_parallelism().map_or(1, usize::from));
    let outcome =
        runtime(threads).map_err(Into::into).and_then(|runtime| runtime.block_on(cli.run(&matches)));
    // Only a Rust program's own exit would do this.
    let flushed = flakehouse_ci::Stdout.flush();
    outcome.and_then(|code| Ok(flushed.map(|()| code)?)).unwrap_or_else(|error| exit::report(&error))
}

/// The threads that Flakehouse's work needs: so many, or else one for each core.
pub fn runtime(threads: Option<usize>) -> std::io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    if let Some(threads) = threads {
        builder.worker_threads(threads);
    }
    // Planning recurses, and an unoptimized build's frames are large.
    builder.enable_all().thread_stack_size(16 << 20).build()
}
