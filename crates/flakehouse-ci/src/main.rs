//! The `flakehouse-ci` command.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use comfy_table::{Table, presets};
use flakehouse_ci::output::{self, print, text};
use flakehouse_ci::{Gate, Host, Ingest, Judgement, Launch, Output, Rules};
use flakehouse_reports::{Reader, Report};
use serde_json::{Map, Value};

const NO_STORE: &str = "flakehouse-ci works through a server: give --server URL, or set FLAKEHOUSE_SERVER";

/// Uploads test reports to a Flakehouse server, and gates a build by their history.
#[derive(Parser)]
#[command(name = "flakehouse-ci", version, after_help = output::EXIT_CODES)]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Options {
    /// The project to work on
    #[arg(long, global = true, env = "FLAKEHOUSE_PROJECT", default_value = "default", value_name = "NAME")]
    project: String,
    /// table or json
    #[arg(long, global = true, default_value = "table", value_name = "FORMAT", value_parser = ["table", "json"])]
    output: String,
}

#[derive(Subcommand)]
enum Command {
    /// Store the test reports of one launch
    Ingest(Ingest),
    /// Exit 0 if history excuses all of a launch's failures, else 1
    Gate(Gate),
}

impl Host for Options {
    fn project(&self) -> &str {
        &self.project
    }

    fn store(&self) -> &str {
        "no store"
    }

    fn output(&self) -> Output {
        if self.output == "json" { Output::Json } else { Output::Table }
    }

    fn reader(&self) -> Reader {
        Reader::default()
    }

    async fn upload(&self, _: &Launch, _: &Report, _: bool) -> Result<Value> {
        bail!(NO_STORE)
    }

    async fn gate(&self, _: &Launch, _: &Report, _: &Rules) -> Result<Judgement> {
        bail!(NO_STORE)
    }

    fn print_rows(&self, columns: &[&str], rows: &[Value]) -> Result<()> {
        if self.output() == Output::Json {
            let pick = |row: &Value| {
                columns.iter().map(|&name| (name.into(), row[name].clone())).collect::<Map<_, _>>()
            };
            return print(rows.iter().map(pick).collect::<Value>());
        }
        let cells = rows.iter().map(|row| columns.iter().map(move |column| text(row, column)));
        print(
            Table::new()
                .load_preset(presets::ASCII_BORDERS_ONLY_CONDENSED)
                .set_header(columns)
                .add_rows(cells),
        )
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Cli { options, command } = Cli::parse();
    let outcome = match command {
        Command::Ingest(ingest) => ingest.run(&options).await.map(|()| ExitCode::SUCCESS),
        Command::Gate(gate) => gate.run(&options).await,
    };
    outcome.unwrap_or_else(|error| output::fail(&error, error.is::<reqwest::Error>()))
}
