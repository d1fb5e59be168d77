//! `digest`: the last week against the one before.

use anyhow::{Context, Result, ensure};
use clap::Args;
use flakehouse::render::Format;

use crate::app::App;

#[derive(Args)]
pub(crate) struct Digest {
    /// owner, branch, environment or label; days or since for another length, until for another end
    #[arg(value_name = "KEY=VALUE", value_parser = crate::options::pair)]
    arguments: Vec<(String, String)>,
    /// The dashboard's address, for links
    #[arg(long, env = "FLAKEHOUSE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
}

impl Digest {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let dashboard = self.public_url.filter(|url| !url.is_empty()).map(|url| url.parse());
        let dashboard = dashboard.transpose().context("--public-url must be a URL")?;
        let (project, store) = (app.project.name(), &app.location);
        ensure!(app.project.version(0).await? > 0, "the project {project:?} in {store:?} has no results");
        let digest = flakehouse_server::Digest::read(&app.project, &app.queries()?, &self.arguments).await?;
        match app.options.output {
            Format::Json => app.print(serde_json::to_value(&digest)?),
            _ => app.print(digest.markdown(dashboard.as_ref()).trim_end()),
        }
    }
}
