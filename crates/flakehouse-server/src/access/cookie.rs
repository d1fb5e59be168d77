//! How a browser holds a token: in a cookie that scripts cannot read and other sites cannot send.

use axum::http::header::{COOKIE, ORIGIN};
use axum::http::{HeaderMap, HeaderValue};
use cookie::time::Duration;
use cookie::{Cookie, CookieBuilder, SameSite};

use crate::app::App;
use crate::problem::Problem;

const NAME: &str = "flakehouse_token";

/// The `Set-Cookie` value that signs a browser in, if `secret` is a token's. `request` has the
/// headers of the form's submission.
pub(crate) async fn sign_in(app: &App, request: &HeaderMap, secret: &str) -> Result<HeaderValue, Problem> {
    let secret = secret.trim();
    if app.keyring.identify(Some(secret)).await?.token.is_none() {
        return Ok(sign_out());
    }
    // TLS ends at a proxy, so only the browser can say that it is in use.
    let https = request.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    header(cookie(secret).secure(https).max_age(Duration::days(30)))
}

/// The `Set-Cookie` value that signs a browser out.
pub(crate) fn sign_out() -> HeaderValue {
    header(cookie("").max_age(Duration::ZERO)).expect("a base path is ASCII")
}

/// Other programs on the proxy's host are not sent the token.
fn cookie(secret: &str) -> CookieBuilder<'_> {
    let base = crate::mount::base_path();
    let path = if base.is_empty() { "/".to_owned() } else { base.to_string() };
    Cookie::build((NAME, secret)).path(path).http_only(true).same_site(SameSite::Strict)
}

fn header(cookie: CookieBuilder<'_>) -> Result<HeaderValue, Problem> {
    cookie.to_string().try_into().map_err(Problem::invalid)
}

pub(super) fn secret(request: &HeaderMap) -> Option<String> {
    // Another program's cookie may be in any encoding.
    let lines = request.get_all(COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == NAME).map(|cookie| cookie.value().to_owned())
}
