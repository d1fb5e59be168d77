//! Keeps other web sites from using the server through a visitor's browser.

use std::net::IpAddr;
use std::sync::LazyLock;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};

use super::cookie;
use crate::app::App;
use crate::problem::Problem;

/// The parameter of a form's address that holds its [`form_proof`].
pub(crate) const PROOF: &str = "proof";

/// Refuses a change that another origin's page asks for, unless CORS lets that origin in.
/// Reading needs no such check: without CORS headers a browser withholds the answer.
pub(crate) async fn refuse_other_sites(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    if !request.method().is_safe() && is_foreign(&request, &app) {
        return Err(Problem::forbidden(
            "a page of another site sent this request; --cors-origin lets one in",
        ));
    }
    Ok(next.run(request).await)
}

/// What shows that a form came from one of our pages, where nothing else can: over plain HTTP a browser
/// sends no `Sec-Fetch-Site`, and a proxy may rewrite `Host`. No other site can read or guess it.
pub(crate) fn form_proof(headers: &HeaderMap) -> Option<String> {
    static OWN_SECRET: LazyLock<Option<[u8; 32]>> = LazyLock::new(|| {
        let mut secret = [0; 32];
        getrandom::getrandom(&mut secret).ok().map(|()| secret)
    });
    let secret = cookie::secret(headers).filter(|token| !token.is_empty()).map(str::as_bytes);
    let secret = secret
        .or(OWN_SECRET.as_ref().map(|secret| &secret[..]))
        .filter(|_| !headers.contains_key("sec-fetch-site"))?;
    Some(hex::encode(&Sha256::new().chain_update("form ").chain_update(secret).finalize()[..16]))
}

fn is_foreign(request: &Request, app: &App) -> bool {
    let (headers, allowed) = (request.headers(), &app.config.cors_origins);
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text(ORIGIN.as_str()), text("sec-fetch-site")) {
        (Some(origin), _) if allowed.iter().any(|allowed| allowed == origin) => false,
        // The browser's own word holds behind a proxy that rewrites `Host`.
        (_, Some(site)) => !matches!(site, "same-origin" | "none"),
        (Some(origin), None) => {
            let mut pairs = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
            let proof = form_proof(headers).filter(|_| origin.starts_with("http://"));
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(HOST.as_str()))
                && app.mount.public_origin().is_none_or(|public| public != origin)
                && !pairs.any(|(name, value)| name == PROOF && proof.as_deref() == Some(&value))
        }
        (None, None) => false,
    }
}

/// A site can point its own name at 127.0.0.1 and so become the same origin. Its name is then in `Host`.
pub(super) fn require_loopback_host(headers: &HeaderMap) -> Result<(), Problem> {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = authority.as_ref().map_or("", |authority| authority.host().trim_matches(['[', ']']));
    if host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        return Ok(());
    }
    Err(Problem::forbidden(
        "without tokens this server answers only as localhost; make one with `flakehouse token create`",
    ))
}
