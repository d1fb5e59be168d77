//! `settings`.

use anyhow::Result;
use clap::Subcommand;
use flakehouse::Decision;
use flakehouse::render::table;

use super::triage::Signed;
use crate::app::App;
use crate::output::text;

#[derive(Subcommand)]
pub(crate) enum Settings {
    /// Show the project's settings
    Show,
    /// Change settings. They apply from each case's next check, or at once with `recompute`
    Set {
        /// Such as window=50 threshold=20
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = crate::options::pair)]
        changes: Vec<(String, String)>,
        #[command(flatten)]
        signed: Signed,
    },
}

impl Settings {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        if let Self::Set { changes, signed } = self {
            let words = "Saved. The settings apply from each case's next check, or at once with `flakehouse recompute`";
            return signed.decide(app, Decision::Settings(changes), words).await;
        }
        if !app.is_plain() {
            return super::sql::run_query(app, "settings", &[]).await;
        }
        let mut listing = table([("setting", false), ("value", false)]);
        for row in app.rows("settings", &[]).await? {
            listing.add_rows(flakehouse::Settings::KEYS.iter().map(|&key| [key.into(), text(&row, key)]));
        }
        app.print(listing.trim_fmt())
    }
}
