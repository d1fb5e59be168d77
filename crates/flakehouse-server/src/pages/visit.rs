//! One request for a page of a project: who asks, for what, and the way to the queries.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use flakehouse::{Decision, Project, Queries};
use serde::de::DeserializeOwned;

use super::link::Link;
use super::refusal::Refusal;
use crate::Role;
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;
use crate::query::{Encoding, Reading};

pub(crate) struct Visit {
    app: App,
    caller: Caller,
    pub(super) project: Project,
    reading: Reading,
    /// Those that the visitor may switch to, this one too.
    pub(super) projects: Vec<String>,
    /// The project's overview.
    pub(super) home: Link,
    pub(super) here: Link,
    /// The decision whose form led here.
    pub(super) done: Option<String>,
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
        let (done, here) = (asked.get("done").map(String::from), asked.with("done", ""));

        let caller = Caller::from_request_parts(request, app).await.map_err(|problem| {
            // After signing in, a visitor gets the page that they asked for. A form is not sent again.
            let returns = problem.status == StatusCode::UNAUTHORIZED && request.method.is_safe();
            Refusal::from(problem).leading_to(if returns { here.clone() } else { home.clone() })
        })?;
        let project = caller.project(app, &name, Role::Viewer)?;
        let reading = Reading::for_page(project.clone());
        let (mut projects, _) = tokio::try_join!(app.projects(&caller), reading.version(app))?;
        if !projects.contains(&name) {
            projects.push(name);
        }
        Ok(Self {
            app: app.clone(),
            caller,
            project,
            reading,
            projects,
            home,
            here,
            done,
            cut_short: false.into(),
        })
    }
}

impl Visit {
    /// Runs a named query on the project.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        query: &str,
        arguments: &[(&str, &str)],
    ) -> Result<Answer<T>, Refusal> {
        let sql =
            arguments.iter().fold(self.home.at("sql").at(query), |link, (key, value)| link.with(key, value));
        let arguments = arguments.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let rows =
            self.app.query(&self.reading, query, arguments, self.app.first_page(), Encoding::Json).await?;
        self.cut_short.fetch_or(rows.more, Ordering::Relaxed);
        Ok(Answer { rows: rows.parse()?, sql })
    }

    /// The settings that pages show, with no further request to the store.
    pub(super) async fn settings(&self) -> Result<Shown, Refusal> {
        Ok(self.ask::<Shown>("settings", &[]).await?.first().copied().unwrap_or_default())
    }

    /// The cases that `changes` to the settings would flag or clear.
    pub(super) async fn preview<T: DeserializeOwned>(
        &self,
        changes: Vec<(String, String)>,
    ) -> Result<Answer<T>, Refusal> {
        let rows = self.app.preview(&self.project, changes, Encoding::Json).await?.parse()?;
        Ok(Answer { rows, sql: self.home.at("view").with("name", "refresh/flag_changes") })
    }

    pub(super) async fn decide(&self, decision: Decision, note: Option<String>) -> Result<(), Refusal> {
        self.app.decide(&self.caller, self.project.name(), decision, note).await?;
        Ok(())
    }

    pub(super) async fn recompute(&self) -> Result<(), Refusal> {
        let project = self.as_editor()?;
        self.app.workers.finish(async move { Ok(project.recompute().await?) }).await?;
        Ok(())
    }

    pub(super) fn as_editor(&self) -> Result<Project, Problem> {
        self.caller.project(&self.app, self.project.name(), Role::Editor)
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
