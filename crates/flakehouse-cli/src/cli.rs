//! The commands.

use std::process::ExitCode;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, Parser, Subcommand};

use crate::app::App;
use crate::commands::{
    backfill, case, check, demo, digest, import, isolate, lists, maintain, model, notify, owners, project,
    repeat, serve, settings, sql, token, triage,
};
use crate::options::Options;

/// Flaky-test analytics over Parquet in your own bucket.
#[derive(Parser)]
#[command(name = "flakehouse", version, after_help = flakehouse_ci::output::EXIT_CODES)]
pub(crate) struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Load a sample history and show what Flakehouse finds in it
    Demo(demo::Demo),
    /// Store the test reports of one launch
    Ingest(flakehouse_ci::Ingest),
    /// Store tables of many launches: CSV, JSON Lines or Parquet
    Import(import::Import),
    /// Store an archive of old reports, one launch a file or folder
    Backfill(backfill::Backfill),
    /// List the flagged cases, and the flakes that the rule misses
    Flaky,
    /// List defects
    Defects(lists::Defects),
    /// Write the last week against the one before, as Markdown
    Digest(digest::Digest),
    /// Look at a case, or decide about it
    #[command(subcommand)]
    Case(case::Case),
    /// Exit 0 if history excuses all of a launch's failures, else 1
    Gate(flakehouse_ci::Gate),
    /// Run a test command many times, and show which cases fail how often
    Repeat(repeat::Repeat),
    /// Find by experiment which test makes a case fail by running before it; exit 1 if undecided
    Isolate(isolate::Isolate),
    /// Decide about a defect
    #[command(subcommand)]
    Defect(triage::Defect),
    /// Decide about a launch
    #[command(subcommand)]
    Launch(triage::Launch),
    /// Decide about a whole project
    #[command(subcommand)]
    Project(project::Project),
    /// Show or change the project's settings
    #[command(subcommand)]
    Settings(settings::Settings),
    /// Say whose each case is
    #[command(subcommand)]
    Owners(owners::Owners),
    /// Run read-only SQL over all projects, or over the one given
    Sql(sql::Sql),
    /// Run a named query, or list them
    Query(sql::Query),
    /// List the tables, with the addresses at which other engines read them
    Tables,
    /// Add, list or remove the project's own SQL models
    #[command(subcommand)]
    Model(model::Model),
    /// Take new uploads into scores and defects
    Refresh,
    /// Rebuild every table and defect from all attempts, under the present settings
    Recompute(maintain::Recompute),
    /// Merge small files and remove superseded ones
    Compact(maintain::Compact),
    /// Hold the manifest, the files and the tables against each other; exit 1 on damage
    Check(check::Check),
    /// Serve the dashboard, HTTP routes and the Postgres protocol, and keep the store up
    Serve(serve::Serve),
    /// Answer a coding agent over MCP, on standard input and output. It only reads
    Mcp,
    /// Make, list or revoke the server's tokens
    #[command(subcommand)]
    Token(token::Token),
    /// Announce the project's events, as `serve` does by itself
    #[command(after_help = notify::VARIABLES)]
    Notify,
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    /// The threads that `--memory-limit` has room for, if those are fewer than the `cores`. A task moves among
    /// them, and the allocator keeps memory for each. A server needs them all, to answer beside its work.
    pub(crate) fn threads(&self, cores: usize) -> Option<usize> {
        let is_server = matches!(self.command, Command::Serve(_) | Command::Mcp);
        let limit = usize::try_from(self.options.memory_limit?.as_u64()).ok()?;
        Some((limit / flakehouse::WORKER_BYTES).max(1)).filter(|&threads| threads < cores && !is_server)
    }

    pub(crate) async fn run(mut self, matches: &ArgMatches) -> Result<ExitCode> {
        match &self.command {
            Command::Serve(command) => command.log.start("warn,flakehouse_server=info"),
            _ => serve::log_warnings(),
        }
        let typed = |option| matches.value_source(option) == Some(ValueSource::CommandLine);
        // The variables name the team's real results, which a sample or a trial must stay out of.
        match self.command {
            Command::Demo(_) => {
                self.options.store.take_if(|_| !typed("store"));
                self.options.store.get_or_insert_with(|| demo::Demo::STORE.into());
                self.options.project.take_if(|_| !typed("project"));
            }
            Command::Repeat(_) if !typed("project") => {
                self.options.project = Some(repeat::Repeat::PROJECT.into())
            }
            _ => {}
        }
        let location = self.options.store.clone().unwrap_or_else(|| ".flakehouse".into());
        let app = &App::new(location, self.options)?;
        match self.command {
            Command::Demo(command) => command.run(app).await,
            Command::Ingest(command) => command.run(app).await,
            Command::Import(command) => command.run(app).await,
            Command::Backfill(command) => command.run(app).await,
            Command::Flaky => lists::flaky(app).await,
            Command::Defects(command) => command.run(app).await,
            Command::Digest(command) => command.run(app).await,
            Command::Case(command) => command.run(app).await,
            Command::Gate(command) => return command.run(app).await,
            Command::Repeat(command) => command.run(app).await,
            Command::Isolate(command) => return command.run(app).await,
            Command::Defect(command) => command.run(app).await,
            Command::Launch(command) => command.run(app).await,
            Command::Project(command) => command.run(app).await,
            Command::Settings(command) => command.run(app).await,
            Command::Owners(command) => command.run(app).await,
            Command::Sql(command) => command.run(app).await,
            Command::Tables => sql::run_query(app, "tables", &[]).await,
            Command::Query(command) => command.run(app).await,
            Command::Model(command) => command.run(app).await,
            Command::Refresh => maintain::refresh(app).await,
            Command::Recompute(command) => command.run(app).await,
            Command::Compact(command) => command.run(app).await,
            Command::Check(command) => return command.run(app).await,
            Command::Serve(command) => command.run(app).await,
            Command::Mcp => serve::mcp(app).await,
            Command::Token(command) => command.run(app).await,
            Command::Notify => notify::run(app).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "flakehouse", &mut script);
                app.print(String::from_utf8_lossy(&script).trim_end())
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memory_limit_leaves_a_command_the_threads_that_it_has_room_for() {
        let threads =
            |limit, command| Cli::parse_from(["flakehouse", "--memory-limit", limit, command]).threads(16);
        let limits = ["64MiB", "256MiB", "1GiB", "64GiB"];
        assert_eq!(limits.map(|limit| threads(limit, "recompute")), [Some(1), Some(1), Some(6), None]);
        assert_eq!(threads("256MiB", "serve"), None);
    }
}
