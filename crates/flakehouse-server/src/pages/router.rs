//! The dashboard's addresses, and the headers that every page carries.

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{any, get, post};

use super::assets::{ICON, STYLE};
use super::refusal::Refusal;
use super::{browse, case, defects, entrance, fix, launch, overview, settings, sql, triage};
use crate::app::App;
use crate::problem::Problem;

/// The pages have no script, so none may run: not even one that got into a page.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
    base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/", get(entrance::home))
        .route("/sign-in", get(entrance::ask).post(entrance::sign_in))
        .route("/sign-out", post(entrance::sign_out))
        .route("/projects/{project}", get(overview::show))
        .route("/projects/{project}/", get(overview::show))
        .route("/projects/{project}/flakes", get(fix::flakes))
        .route("/projects/{project}/broken", get(fix::broken))
        .route("/projects/{project}/fixes", get(fix::fixes))
        .route("/projects/{project}/slower", get(fix::slower))
        .route("/projects/{project}/owners", get(fix::owners))
        .route("/projects/{project}/cases", get(browse::show))
        .route("/projects/{project}/cases/{case_id}", get(case::show))
        .route("/projects/{project}/launches", get(launch::list))
        .route("/projects/{project}/launch", get(launch::show))
        .route("/projects/{project}/defects", get(defects::show))
        .route("/projects/{project}/triage", post(triage::submit))
        .route("/projects/{project}/settings", get(settings::show).post(settings::submit))
        .route("/projects/{project}/sql", get(sql::list))
        .route("/projects/{project}/sql/{name}", get(sql::query))
        .route("/projects/{project}/view", get(sql::view))
        .route("/{*other}", any(unknown))
        .route(STYLE.path, get(|| STYLE.serve()))
        .route(ICON.path, get(|| ICON.serve()))
        .route_layer(map_response(guard))
}

async fn unknown() -> Refusal {
    Problem::not_found("there is no page at this address").into()
}

async fn guard(mut response: Response) -> Response {
    let defaults = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        // Back must show neither a signed-out visitor's pages, nor a form or a notice that is out of date.
        (CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in defaults {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
