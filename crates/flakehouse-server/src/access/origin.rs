//! Keeps other web sites from using the server through a visitor's browser, and strangers through a proxy.

use std::net::IpAddr;
use std::sync::LazyLock;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN, REFERER};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Version};
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};
use url::Url;

use super::cookie;
use crate::app::App;
use crate::problem::Problem;

/// The parameter of a form's address that holds its [`form_proof`].
pub(crate) const PROOF: &str = "proof";

/// How the names of the headers begin that proxies and tunnels add.
const PROXY_HEADERS: [&str; 11] = [
    "forwarded",
    "x-forwarded-",
    "x-real-ip",
    "via",
    "x-client-ip",
    "true-client-ip",
    "x-original-",
    "x-envoy-",
    "cf-",
    "cdn-loop",
    "tailscale-",
];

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
    let token = cookie::secret(headers).filter(|token| !token.is_empty());
    let secret = token
        .as_deref()
        .map(str::as_bytes)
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

/// Refuses a request that does not come straight from this machine.
pub(super) fn require_local(request: &Parts, app: &App) -> Result<(), Problem> {
    let text = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_remote = |address: &str| !Url::parse(address).is_ok_and(|url| is_loopback(&url));
    // A site can point its own name at 127.0.0.1 and so become the same origin. Its name is then in `Host`.
    if is_remote(&format!("http://{}", text(HOST.as_str()).unwrap_or_default())) {
        return Err(Problem::forbidden(
            "without tokens this server answers only as localhost; make one with `flakehouse token create`",
        ));
    }
    let is_added = |name: &str| PROXY_HEADERS.iter().any(|start| name.starts_with(start));
    let is_let_in = |origin: &&str| app.config.cors_origins.iter().any(|allowed| allowed == origin);
    // nginx adds no header unless told to, but speaks HTTP/1.0. A browser says at which address it sees the page.
    let is_proxied = request.version == Version::HTTP_10
        || request.headers.keys().any(|name| is_added(name.as_str()))
        || text(ORIGIN.as_str()).filter(|origin| !is_let_in(origin)).is_some_and(is_remote)
        || text("sec-fetch-site") == Some("same-origin") && text(REFERER.as_str()).is_some_and(is_remote);
    if is_proxied {
        return Err(Problem::forbidden(
            "this request seems to come through a proxy, and the store has no tokens; make one with \
             `flakehouse token create`, or let anyone read and change everything with --allow-anonymous",
        ));
    }
    Ok(())
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
