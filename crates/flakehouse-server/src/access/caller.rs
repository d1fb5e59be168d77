//! The extractor that every route with data starts from.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use flakehouse::{Project, Projects, Signature};

use super::{Role, Token, cookie, origin};
use crate::app::App;
use crate::problem::Problem;

/// Who makes a request. It is refused with 401 if the server needs a token and got no good one.
#[derive(Debug, Clone)]
pub(crate) struct Caller {
    /// `None` on a server without tokens, where everyone is an editor of everything.
    pub(crate) token: Option<Arc<Token>>,
}

impl Caller {
    pub(crate) fn name(&self) -> &str {
        self.token.as_ref().map_or("anonymous", |token| &token.name)
    }

    pub(crate) fn signature(&self, note: Option<String>) -> Signature {
        Signature { author: self.name().into(), note: note.filter(|note| !note.trim().is_empty()) }
    }

    pub(crate) fn role(&self) -> Role {
        self.token.as_ref().map_or(Role::Editor, |token| token.role)
    }

    fn listed(&self) -> Option<&Vec<String>> {
        self.token.as_ref()?.projects.as_ref()
    }

    pub(crate) fn projects(&self) -> Projects {
        self.listed().cloned().map_or(Projects::All, Projects::Only)
    }

    /// Whether the token names this project.
    pub(crate) fn is_made_for(&self, project: &str) -> bool {
        self.listed().is_some() && self.sees(project)
    }

    pub(crate) fn sees(&self, project: &str) -> bool {
        self.listed().is_none_or(|names| names.iter().any(|name| name == project))
    }

    /// The project `name`, if the caller has `role` in it. The refusal does not tell whether it exists.
    pub(crate) fn project(&self, app: &App, name: &str, role: Role) -> Result<Project, Problem> {
        if !self.sees(name) {
            return Err(Problem::forbidden(format!(
                "the token {} is not for the project {name:?}",
                self.name()
            )));
        }
        if self.role() < role {
            let (needed, name, held) = (role.as_str(), self.name(), self.role().as_str());
            return Err(Problem::forbidden(format!(
                "this needs the role {needed}, and the token {name} has {held}"
            )));
        }
        Ok(app.store.project(name)?)
    }
}

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Problem> {
        let headers = &request.headers;
        let bearer = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let secret = bearer.map(|(_, secret)| secret.trim().to_owned()).or_else(|| cookie::secret(headers));
        let caller = app.keyring.identify(secret.as_deref()).await?;
        if caller.token.is_none() && !app.config.allow_anonymous {
            origin::require_local(request, app)?;
        }
        Ok(caller)
    }
}
