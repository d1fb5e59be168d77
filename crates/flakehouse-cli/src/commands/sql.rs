//! `sql` and `query`.

use anyhow::{Context, Result};
use clap::Args;
use flakehouse::render::{printable, table};
use flakehouse::{Parameter, Projects};
use serde_json::{Value, json};

use crate::app::App;

#[derive(Args)]
pub(crate) struct Sql {
    /// One statement [default: standard input]
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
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
        app.stream(|| async {
            let session = app.store.session(projects.clone()).await?;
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
    #[arg(value_name = "KEY=VALUE", value_parser = crate::cli::pair)]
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
pub(super) async fn run_query(app: &App, name: &str, arguments: &[(String, String)]) -> Result<()> {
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
    for query in queries.iter() {
        listing.add_row([query.name.as_str(), &printable(&query.description)]);
    }
    app.print(format!(
        "{}\n\n`flakehouse query NAME --show` prints a query's parameters and SQL.",
        listing.trim_fmt()
    ))
}
