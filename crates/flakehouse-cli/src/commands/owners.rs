//! `owners`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use flakehouse::{CodeOwners, Decision};
use serde_json::json;

use super::triage::Signed;
use crate::app::App;
use crate::output::count;

#[derive(Subcommand)]
pub(crate) enum Owners {
    /// Give cases their owners by a CODEOWNERS file, in place of any earlier one
    Set {
        /// Such as .github/CODEOWNERS
        file: PathBuf,
        #[command(flatten)]
        signed: Signed,
    },
    /// List each owner's cases, flake rate and cost
    List,
    /// Take all owners away
    Clear {
        #[command(flatten)]
        signed: Signed,
    },
}

impl Owners {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let (path, signed) = match self {
            Self::List => return super::sql::run_query(app, "owners", &[]).await,
            Self::Clear { signed } => {
                return signed
                    .decide(app, Decision::Owners(CodeOwners::default()), "No case has an owner now")
                    .await;
            }
            Self::Set { file, signed } => (file, signed),
        };
        let name = path.display().to_string();
        // A file at the top of a repository does not say whose rules it follows.
        let is_gitlabs = name.contains(".gitlab")
            || !name.contains(".github")
                && (std::env::var_os("GITLAB_CI").is_some()
                    || path.with_file_name(".gitlab-ci.yml").exists());
        let owners =
            CodeOwners::read_as(&name, std::fs::File::open(&path).context(name.clone())?, is_gitlabs)?;
        owners.warnings().iter().for_each(|text| app.note("warning", text));
        let rules = owners.rules();
        let decided = app.project.decide(&Decision::Owners(owners), &signed.signature()).await?;
        let rows = app.rows("owners", &[("owner", "none")]).await?;
        let unowned = rows.first().and_then(|row| row["cases"].as_u64()).unwrap_or(0);
        let advice = if unowned > 0 { ": see `flakehouse query cases owner=none`" } else { "" };
        let words = format!(
            "Stored {}. That leaves {} with no owner{advice}.",
            count(rules, "rule"),
            count(unowned, "case")
        );
        let done = json!({"record_id": decided.record_id, "rules": rules, "unowned_cases": unowned});
        app.summary(&words, done, &decided.changes)
    }
}
