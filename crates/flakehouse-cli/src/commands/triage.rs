//! `defect` and `launch`, and the signature that every decision carries.

use anyhow::Result;
use clap::{Args, Subcommand};
use flakehouse::{Decision, Signature};
use serde_json::json;

use crate::app::App;

#[derive(Args)]
pub(crate) struct Signed {
    /// Why, for whoever reads the record later
    #[arg(long)]
    note: Option<String>,
    /// Who decides [default: your login name]
    #[arg(long, env = "FLAKEHOUSE_AUTHOR", value_name = "NAME")]
    author: Option<String>,
}

impl Signed {
    pub(super) fn signature(self) -> Signature {
        let login = || ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Signature { author: self.author.or_else(login).unwrap_or_else(|| "unknown".into()), note: self.note }
    }

    /// Takes the decision, and prints `words` followed by the case that it was about.
    pub(super) async fn decide(self, app: &App, decision: Decision, words: &str) -> Result<()> {
        let decided = app.project.decide(&decision, &self.signature()).await?;
        let words = decided.case.as_ref().map_or(format!("{words}."), |case| format!("{words} {case}."));
        app.summary(&words, json!({"record_id": decided.record_id, "case": decided.case}), &decided.changes)
    }
}

#[derive(Subcommand)]
pub(crate) enum Defect {
    /// Close a defect. If its case is still flagged at its next upload, a new one opens
    Close {
        /// The defect's id
        id: String,
        /// Record that the case was never flaky
        #[arg(long)]
        false_positive: bool,
        #[command(flatten)]
        signed: Signed,
    },
    /// Take back the closing of a defect
    Reopen {
        /// The defect's id
        id: String,
        #[command(flatten)]
        signed: Signed,
    },
}

impl Defect {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let (id, false_positive, signed) = match self {
            Self::Close { id, false_positive, signed } => (id, false_positive, signed),
            Self::Reopen { id, signed } => {
                return signed
                    .decide(app, Decision::ReopenDefect { defect_id: id }, "Reopened the defect of")
                    .await;
            }
        };
        let words = if false_positive { "Recorded a false positive for" } else { "Closed the defect of" };
        signed.decide(app, Decision::CloseDefect { defect_id: id, false_positive }, words).await
    }
}

#[derive(Subcommand)]
pub(crate) enum Launch {
    /// Remove a launch's attempts for good, and recompute. It can then be uploaded again
    Delete {
        /// The launch's id
        id: String,
        /// Its environment, if the id has several
        #[arg(long)]
        environment: Option<String>,
        #[command(flatten)]
        signed: Signed,
    },
}

impl Launch {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let Self::Delete { id, environment, signed } = self;
        let words = format!("Deleted the launch {id}");
        signed.decide(app, Decision::DeleteLaunch { launch_id: id, environment }, &words).await
    }
}
