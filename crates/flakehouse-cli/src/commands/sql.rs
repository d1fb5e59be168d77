//! `sql` and `query`.

use anyhow::{Context, Result, ensure};
use clap::Args;
use datafusion::common::TableReference;
use flakehouse::render::{printable, table};
use flakehouse::{Parameter, Projects};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::app::App;
use crate::own_table::{OwnTable, read_subfolders};

#[derive(Args)]
pub(crate) struct Sql {
    /// One statement [default: standard input]
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// Read a local CSV, JSON or Parquet file as a table, such as owners=owners.csv
    #[arg(long = "table", value_name = "NAME=FILE", value_parser = OwnTable::parse)]
    tables: Vec<OwnTable>,
    /// Answer as if this setting were changed and history recomputed, such as window=50; nothing is saved
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = crate::options::pair)]
    settings: Vec<(String, String)>,
}

impl Sql {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let text = match self.text {
            Some(text) => text,
            None => std::io::read_to_string(std::io::stdin()).context("standard input")?,
        };
        let projects = app.options.project.clone().map_or(Projects::All, |name| Projects::Only(vec![name]));
        let text = text.trim_start_matches('\u{feff}');
        let queries = app.options.queries.is_some().then(|| app.queries()).transpose()?;
        let mut tables = IndexMap::new();
        for table in &self.tables {
            ensure!(!tables.contains_key(&table.name), "--table names {} twice", table.name);
            tables.insert(&table.name, table.open(app).await?);
        }
        app.stream(|| async {
            let session = match &self.settings[..] {
                [] => app.store.session(projects.clone()).await?,
                changes => app.store.session_under(projects.clone(), changes).await?,
            };
            read_subfolders(session.context());
            for (name, table) in &tables {
                session.context().register_table(TableReference::bare(name.as_str()), table.clone())?;
            }
            queries.iter().fold(session, flakehouse::Session::with_queries).sql(text).await
        })
        .await
    }
}

#[derive(Args)]
pub(crate) struct Query {
    /// The query's name [default: list the queries]
    name: Option<String>,
    /// Values for its parameters
    #[arg(value_name = "KEY=VALUE", value_parser = crate::options::pair)]
    arguments: Vec<(String, String)>,
    /// Print the query's file, with its parameters, and do not run it
    #[arg(long, requires = "name")]
    show: bool,
}

impl Query {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        match &self.name {
            Some(name) if self.show => app.print(app.queries()?.get(name)?.sql.trim_end()),
            Some(name) => run_query(app, name, &self.arguments).await,
            None => list(app),
        }
    }
}

/// Streams a named query's rows in the chosen format.
pub(crate) async fn run_query(app: &App, name: &str, arguments: &[(String, String)]) -> Result<()> {
    let queries = app.queries()?;
    let query = queries.get(name)?;
    app.stream(|| async { app.project.session().await?.query(query, arguments).await }).await
}

fn list(app: &App) -> Result<()> {
    let queries = app.queries()?;
    let names = |parameters: &[Parameter]| {
        parameters.iter().map(|parameter| parameter.name.clone()).collect::<Vec<_>>()
    };
    if !app.is_plain() {
        let rows = queries.iter().map(|query| {
            json!({"name": query.name, "description": query.description, "parameters": names(&query.parameters)})
        });
        return app.print(rows.collect::<Value>());
    }
    let mut listing = table([("query", false), ("description", false)]);
    listing.set_content_arrangement(comfy_table::ContentArrangement::Dynamic).set_width(110);
    for query in queries.iter().filter(|query| query.is_listed) {
        listing.add_row([query.name.as_str(), &printable(&query.description)]);
    }
    app.print(format!(
        "{}\n\n`flakehouse query NAME --show` prints a query's parameters and SQL.",
        listing.trim_fmt()
    ))
}
