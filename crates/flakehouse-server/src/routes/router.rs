//! Joins the routes and the pages, and wraps them in what every request passes through.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, LINK, RETRY_AFTER,
    X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::Response;
use axum::routing::get;
use axum::{Router, middleware};
use bytes::Bytes;
use tokio::sync::OnceCell;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::cors::CorsLayer;
use url::Url;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::wanted::{TOTAL, TRUNCATED};
use super::{gate, models, openapi, owners, read, row_types, settings, system, triage, upload};
use crate::access::{Caller, refuse_other_sites};
use crate::app::App;
use crate::problem::Problem;
use crate::{ServeError, metrics, mount};

/// The limit on any body but an upload's.
const BODY_BYTES: usize = 1 << 20;

pub(crate) fn router(app: App) -> Result<Router, ServeError> {
    let (routes, described) = OpenApiRouter::new()
        .routes(routes!(system::health))
        .routes(routes!(system::metrics))
        .routes(routes!(read::projects))
        .routes(routes!(read::queries))
        .routes(routes!(read::query_sql))
        .routes(routes!(read::query))
        .routes(routes!(read::defects))
        .routes(routes!(read::sql))
        .routes(routes!(read::launches, upload::upload))
        .routes(routes!(read::case))
        .routes(routes!(owners::set, owners::clear))
        .routes(routes!(gate::gate))
        .routes(routes!(settings::show, settings::change))
        .routes(routes!(settings::preview))
        .routes(routes!(models::list))
        .routes(routes!(models::tables))
        .routes(routes!(models::rows, models::add, models::remove))
        .routes(routes!(triage::close))
        .routes(routes!(triage::false_positive))
        .routes(routes!(triage::reopen))
        .routes(routes!(triage::fixed))
        .routes(routes!(triage::archive))
        .routes(routes!(triage::restore))
        .routes(routes!(triage::critical))
        .routes(routes!(triage::mute))
        .routes(routes!(triage::unmute))
        .routes(routes!(triage::alias))
        .routes(routes!(triage::record_result))
        .routes(routes!(triage::delete_launch))
        .split_for_parts();
    let document = Arc::new((
        openapi::document(described, &app.config.queries, app.mount.base_path())?,
        OnceCell::new(),
    ));
    let describe = |State(app): State<App>, _: Caller| async move {
        let (outline, typed) = &*document;
        let fill = || async {
            Ok::<_, Problem>(Bytes::from(
                app.workers.finish(row_types::fill(app.clone(), outline.clone())).await?.to_string(),
            ))
        };
        Ok::<_, Problem>(([(CONTENT_TYPE, "application/json")], typed.get_or_try_init(fill).await?.clone()))
    };
    let mut router = routes
        .route("/openapi.json", get(describe))
        .route("/mcp", axum::routing::post(crate::mcp::over_http))
        .route("/v1/{*rest}", axum::routing::any(no_route))
        .method_not_allowed_fallback(wrong_method)
        .merge(crate::pages::routes())
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), refuse_other_sites))
        .layer(middleware::map_response(harden))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest));
    if !app.config.cors_origins.is_empty() {
        router = router.layer(cors(&app.config.cors_origins)?);
    }
    let router: Router =
        router.layer(middleware::from_fn_with_state(app.clone(), metrics::observe)).with_state(app.clone());
    // A layer runs after routing, so the path is changed in a router around this one.
    Ok(Router::new()
        .fallback_service(router)
        .layer(middleware::from_fn_with_state(app.mount.clone(), mount::strip)))
}

async fn no_route(uri: Uri) -> Problem {
    Problem::not_found(format!(
        "there is no route {}; {}/openapi.json lists them",
        uri.path(),
        mount::base_path()
    ))
}

async fn wrong_method(method: Method) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", format!("this route does not take {method}"))
}

/// No other site may frame an answer, or load it as a script or a style.
async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    response
}

fn cors(origins: &[String]) -> Result<CorsLayer, ServeError> {
    let origins = origins.iter().map(|origin| {
        let exact = Url::parse(origin).is_ok_and(|url| url.origin().ascii_serialization() == *origin);
        origin.parse::<HeaderValue>().ok().filter(|_| exact).ok_or_else(|| ServeError::Origin(origin.clone()))
    });
    Ok(CorsLayer::new()
        .allow_origin(origins.collect::<Result<Vec<_>, _>>()?)
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        .allow_headers([ACCEPT, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, IF_NONE_MATCH])
        .expose_headers([ETAG, LINK, RETRY_AFTER, TOTAL, TRUNCATED])
        .max_age(Duration::from_secs(600)))
}
