//! One request for a page of a project: who asks, for what, and the way to the queries.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use flakehouse::{Decision, Project, Queries, Settings};
use serde::de::DeserializeOwned;

use super::link::Link;
use super::parts::notices::Cautions;
use super::refusal::Refusal;
use super::triage::Done;
use crate::Role;
use crate::access::{Caller, PROOF, form_proof};
use crate::app::App;
use crate::problem::Problem;
use crate::query::{Encoding, Reading, Rows};

/// The parameter that holds [`Visit::keep`].
pub(super) const KEEP: &str = "keep";

pub(crate) struct Visit {
    app: App,
    caller: Caller,
    pub(super) project: Project,
    reading: Reading,
    /// Those that the visitor may switch to, this one too.
    pub(super) projects: Vec<String>,
    /// The project's overview, in the range of this page.
    pub(super) home: Link,
    pub(super) here: Link,
    /// The decision whose form led here, if it still stands.
    pub(super) done: Option<Done>,
    /// The ids of the defects decided on the way here, with commas. They keep their rows, so that no other moves.
    pub(super) keep: String,
    pub(super) cautions: Cautions,
    /// The server's address, for commands.
    pub(super) address: String,
    proof: Option<String>,
    cut_short: AtomicBool,
}

#[derive(Clone, Copy, Default, serde::Deserialize)]
pub(super) struct Shown {
    pub(super) threshold: u32,
    pub(super) show_newly_flagged: bool,
}

/// A query's rows, with the link to its SQL.
pub(super) struct Answer<T> {
    rows: Vec<T>,
    pub(super) sql: Link,
}

impl<T> Answer<T> {
    pub(super) fn into_rows(self) -> Vec<T> {
        self.rows
    }
}

impl<T> Deref for Answer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.rows
    }
}

impl FromRequestParts<App> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let path = Path::<HashMap<String, String>>::from_request_parts(request, app).await;
        let name = path.map_err(Problem::from)?.0.remove("project").unwrap_or_default();
        let home = Link::project(&name);
        let asked = request.uri.path_and_query().and_then(|asked| Link::local(asked.as_str()));
        let asked = asked.unwrap_or_else(|| home.clone());
        let (done, here) = (asked.get("done"), asked.with("done", "").with(KEEP, "").with(PROOF, ""));

        // With another token, a visitor gets the page that they asked for. A form is not sent again.
        let is_form = !request.method.is_safe();
        let refused = |problem| match Refusal::from(problem) {
            refusal if is_form => refusal.of_form(&home),
            refusal => refusal.leading_to(here.clone()),
        };
        let caller = Caller::from_request_parts(request, app).await.map_err(refused)?;
        let project = caller.project(app, &name, Role::Viewer).map_err(refused)?;
        let found = tokio::try_join!(app.projects(&caller), app.reading(&caller, &name));
        // An empty store shows `default`, and its first upload may have gone to another project.
        let (mut projects, reading) = found.map_err(|problem| match Refusal::from(problem) {
            refusal if name == "default" && !is_form => refusal.or_home(),
            refusal => refusal,
        })?;
        if !projects.contains(&name) {
            projects.push(name);
        }
        let mut visit = Self {
            app: app.clone(),
            caller,
            project,
            reading: reading.for_page(),
            projects,
            home: home.in_range_of(&here),
            here,
            done: None,
            keep: asked.get(KEEP).unwrap_or_default().into(),
            cautions: Cautions::default(),
            address: app.mount.address(&request.headers),
            proof: form_proof(&request.headers),
            cut_short: false.into(),
        };
        if !is_form {
            visit.cautions = visit.ask("cautions", &[]).await?.rows.pop().unwrap_or_default();
        }
        if let Some(record_id) = done {
            visit.done = visit.ask("decision", &[("record_id", record_id)]).await?.rows.pop();
        }
        Ok(visit)
    }
}

/// Tells one showing of a form from any other, so that sending it twice decides once.
pub(super) fn fresh_key() -> String {
    RandomState::new().hash_one(()).to_string()
}

fn owned(arguments: &[(&str, &str)]) -> Vec<(String, String)> {
    arguments.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

impl Visit {
    /// Runs a named query on the project.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        query: &str,
        arguments: &[(&str, &str)],
    ) -> Result<Answer<T>, Refusal> {
        let rows =
            self.app.query(&self.reading, query, owned(arguments), self.app.first_page(), Encoding::Json);
        self.answer(query, arguments, &rows.await?)
    }

    /// The same for a query that may take long, and that the page can do without. After its `patience`
    /// it gives an answer from some minutes ago, or none, while the query goes on for the next visit.
    pub(super) async fn ask_briefly<T: DeserializeOwned>(
        &self,
        query: &str,
        arguments: &[(&str, &str)],
        patience: Duration,
    ) -> Result<Option<Answer<T>>, Refusal> {
        let rows = self.app.query_aside(&self.reading, query, owned(arguments), patience).await?;
        rows.map(|rows| self.answer(query, arguments, &rows)).transpose()
    }

    fn answer<T: DeserializeOwned>(
        &self,
        query: &str,
        arguments: &[(&str, &str)],
        rows: &Rows,
    ) -> Result<Answer<T>, Refusal> {
        let sql = arguments
            .iter()
            .fold(self.home.bare().at("sql").at(query), |link, (key, value)| link.with(key, value));
        self.cut_short.fetch_or(rows.more, Ordering::Relaxed);
        Ok(Answer { rows: rows.parse()?, sql })
    }

    /// The settings that pages show, with no further request to the store.
    pub(super) async fn settings(&self) -> Result<Shown, Refusal> {
        Ok(self.ask::<Shown>("settings", &[]).await?.first().copied().unwrap_or_default())
    }

    /// The cases whose flag or defect `changes` to the settings would change.
    pub(super) async fn preview<T: DeserializeOwned>(
        &self,
        changes: Vec<(String, String)>,
    ) -> Result<Answer<T>, Refusal> {
        let rows = self.app.preview(&self.project, changes, Encoding::Json).await?.parse()?;
        Ok(Answer { rows, sql: self.home.at("view").with("name", "refresh/flag_changes") })
    }

    /// The gate's rows for these failures of a launch, each an environment and a case's id.
    pub(super) async fn blame<T: DeserializeOwned>(
        &self,
        id: &str,
        failures: Vec<(String, String)>,
    ) -> Result<Vec<T>, Refusal> {
        Ok(self.app.blame(&self.project, id.into(), failures).await?.parse()?)
    }

    pub(super) async fn unmatched_branches(&self, settings: &Settings) -> Result<Vec<String>, Refusal> {
        let (project, settings) = (self.project.clone(), settings.clone());
        Ok(self.app.workers.finish(async move { Ok(project.unmatched_branches(&settings).await?) }).await?)
    }

    /// Takes a decision once for each `key` of a form.
    pub(super) async fn decide(
        &self,
        decision: Decision,
        note: Option<String>,
        key: Option<String>,
    ) -> Result<flakehouse::Decided, Refusal> {
        let (project, signature, key) =
            (self.as_editor()?, self.caller.signature(note), key.unwrap_or_else(fresh_key));
        let deciding = async move { Ok(project.decide_once(&decision, &signature, &key).await?) };
        Ok(self.app.workers.finish(deciding).await?)
    }

    /// Has later queries see what has been committed since the visit began.
    pub(super) fn look_again(&mut self) {
        self.reading = Reading::of(self.project.clone());
    }

    /// Returns the warnings, such as of a file that was set aside.
    pub(super) async fn recompute(&self) -> Result<Vec<String>, Refusal> {
        let project = self.as_editor()?;
        Ok(self.app.workers.finish(async move { Ok(project.recompute().await?) }).await?.warnings)
    }

    pub(super) fn as_editor(&self) -> Result<Project, Refusal> {
        let project = self.caller.project(&self.app, self.project.name(), Role::Editor);
        project.map_err(|problem| Refusal::from(problem).of_form(&self.home))
    }

    pub(super) fn author(&self) -> &str {
        self.caller.name()
    }

    /// Where a form posts to reach `link`.
    pub(super) fn action(&self, link: Link) -> Link {
        link.with(PROOF, self.proof.as_deref().unwrap_or_default())
    }

    pub(super) fn may_edit(&self) -> bool {
        self.as_editor().is_ok()
    }

    /// The token's name and role, on a server that has tokens.
    pub(super) fn account(&self) -> Option<String> {
        self.caller.token.as_ref().map(|token| format!("{} · {}", token.name, token.role.as_str()))
    }

    pub(super) fn queries(&self) -> &Queries {
        &self.app.config.queries
    }

    /// The server's limit on rows, if a query of this visit had more.
    pub(super) fn reached_row_limit(&self) -> Option<usize> {
        self.cut_short.load(Ordering::Relaxed).then_some(self.app.config.limits.rows)
    }

    pub(super) fn missing(&self, detail: String) -> Refusal {
        Refusal::from(Problem::not_found(detail)).leading_to(self.home.clone())
    }
}
