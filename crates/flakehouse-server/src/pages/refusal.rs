//! A request that cannot be answered, as a page.

use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::link::Link;
use super::parts::format::sentence;
use super::parts::layout::bare;
use crate::problem::Problem;

pub(crate) struct Refusal {
    problem: Box<Problem>,
    /// Where the visitor goes from here.
    onward: Link,
    /// The project whose form was sent, if that is what was refused.
    unsaved: Option<Box<Link>>,
    /// Whether a page that is not found gives way to the first page.
    or_home: bool,
}

impl Refusal {
    pub(super) fn leading_to(self, onward: Link) -> Self {
        Self { onward, ..self }
    }

    /// For a form of the project at `home` whose sender may not save it.
    pub(super) fn of_form(self, home: &Link) -> Self {
        Self { onward: home.clone(), unsaved: Some(home.clone().into()), ..self }
    }

    /// Has such a sender return to what they typed, at the address that `place` makes of the project's.
    pub(super) fn keeping(self, place: impl FnOnce(&Link) -> Link) -> Self {
        Self { onward: self.unsaved.as_deref().map_or(self.onward, place), ..self }
    }

    pub(super) fn or_home(self) -> Self {
        Self { or_home: true, ..self }
    }

    /// Says first what did succeed.
    pub(super) fn after(mut self, done: &str) -> Self {
        self.problem.detail = format!("{done}: {}", self.problem.detail);
        self
    }

    pub(super) fn is_conflict(&self) -> bool {
        self.problem.status == StatusCode::CONFLICT
    }

    /// Stands for one panel of a page whose others could be answered.
    pub(super) fn in_place_of(&self, title: &str) -> Markup {
        html! {
            section.panel {
                header { h2 { (title) } }
                div.body { p.notice.wrong { "Not available. " (sentence(&self.problem.detail)) } }
            }
        }
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self { problem: problem.into(), onward: Link::to("/"), unsaved: None, or_home: false }
    }
}

impl From<flakehouse::Error> for Refusal {
    fn from(error: flakehouse::Error) -> Self {
        Problem::from(error).into()
    }
}

impl From<FormRejection> for Refusal {
    fn from(rejection: FormRejection) -> Self {
        Problem::from(rejection).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Problem { status, detail, .. } = *self.problem;
        let sign_in = Link::to("/sign-in").with("next", &self.onward);
        let title = match status {
            StatusCode::UNAUTHORIZED => {
                let sign_in = sign_in.with("unsaved", if self.unsaved.is_some() { "1" } else { "" });
                return Redirect::to(&sign_in.to_string()).into_response();
            }
            StatusCode::NOT_FOUND if self.or_home => {
                return Redirect::to(&Link::to("/").to_string()).into_response();
            }
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::CONFLICT => "Something changed meanwhile",
            StatusCode::TOO_MANY_REQUESTS => "The server is busy",
            _ => "That did not work",
        };
        let content = html! {
            section.panel.narrow { div.body {
                h1 { (title) }
                p { (sentence(&detail)) }
                @if status == StatusCode::FORBIDDEN {
                    @if self.unsaved.is_some() { p { "Nothing was saved." } }
                    p { a href=(sign_in.with("other", 1)) { "Sign in with another token" } }
                    p { a href=(Link::to("/")) { "Back to the dashboard" } }
                } @else if let Some(note) = self.onward.get("note") {
                    p { "Nothing was saved. Your note was: " q { (note) } }
                    p { a href=(self.onward) { "Back to the form, with your note" } }
                } @else {
                    p { a href=(self.onward) { "Back to the dashboard" } }
                }
            } }
        };
        (status, bare(title, content)).into_response()
    }
}
