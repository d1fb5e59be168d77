//! The way in: the first page, signing in and signing out.

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::extract::{RawQuery, State};
use axum::http::header::{REFRESH, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use super::link::Link;
use super::parts::layout::bare;
use super::refusal::Refusal;
use crate::access::{Caller, PROOF, cookie, form_proof};
use crate::app::App;
use crate::problem::Problem;

/// Leads to the project `default`, or else to the first that the visitor may see.
pub(super) async fn home(
    State(app): State<App>,
    caller: Result<Caller, Problem>,
) -> Result<Redirect, Refusal> {
    let caller = caller?;
    let stored = app.projects(&caller).await?;
    let granted = caller.token.as_ref().and_then(|token| token.projects.as_ref()?.first());
    let name = stored.iter().find(|name| *name == "default").or(stored.first()).or(granted);
    Ok(Redirect::to(&Link::project(name.map_or("default", String::as_str)).to_string()))
}

pub(super) async fn ask(
    caller: Result<Caller, Problem>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    let query = query.unwrap_or_default();
    let given = |name| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
    let next = onward(&given("next").unwrap_or_default().1);
    if caller.is_ok() && given("other").is_none() {
        return Redirect::to(&next.to_string()).into_response();
    }
    // A browser withholds the cookie when it follows a link from a chat or a ticket. It sends it
    // once this page itself asks again.
    let foreign = headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site");
    let again = Link::to("/sign-in").with("next", &next).with("again", 1);
    let again = (foreign && !query.ends_with("again=1")).then(|| [(REFRESH, format!("0; url={again}"))]);
    let unsaved = "Your token is no longer valid, so nothing was saved. Sign in to get back what you typed, and send it again.";
    (again, form(&next, &headers, given("unsaved").map(|_| unsaved))).into_response()
}

#[derive(Deserialize)]
pub(super) struct Submitted {
    token: String,
    #[serde(default)]
    next: String,
}

pub(super) async fn sign_in(
    State(app): State<App>,
    headers: HeaderMap,
    submitted: Result<Form<Submitted>, FormRejection>,
) -> Result<Response, Refusal> {
    let Submitted { token, next } = submitted?.0;
    let next = onward(&next);
    match cookie::sign_in(&app, &headers, &token).await {
        Ok(cookie) => Ok(([(SET_COOKIE, cookie)], Redirect::to(&next.to_string())).into_response()),
        Err(Problem { status: StatusCode::UNAUTHORIZED, .. }) => {
            Ok((StatusCode::FORBIDDEN, form(&next, &headers, Some("That token is unknown or revoked.")))
                .into_response())
        }
        Err(problem) => Err(problem.into()),
    }
}

pub(super) async fn sign_out() -> impl IntoResponse {
    ([(SET_COOKIE, cookie::sign_out())], Redirect::to(&Link::to("/sign-in").to_string()))
}

fn onward(next: &str) -> Link {
    Link::local(next).unwrap_or_else(|| Link::to("/"))
}

fn form(next: &Link, headers: &HeaderMap, notice: Option<&str>) -> Response {
    let action = Link::to("/sign-in").with(PROOF, form_proof(headers).unwrap_or_default());
    let content = html! {
        form.panel.narrow method="post" action=(action) { div.body {
            h1 { "Sign in" }
            @if let Some(notice) = notice { p.notice.wrong role="alert" { (notice) } }
            input type="hidden" name="next" value=(next);
            label for="token" { b { "Token" } }
            input #token type="password" name="token" autocomplete="current-password" required autofocus;
            button.primary { "Sign in" }
            p.muted {
                "No token? Whoever runs this server can make one with " code { "flakehouse token create" } "."
            }
        } }
    };
    bare("Sign in", content)
}
