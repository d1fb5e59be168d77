//! How a browser holds a token: in a cookie that scripts cannot read and other sites cannot send.

use axum::http::header::{COOKIE, ORIGIN};
use axum::http::{HeaderMap, HeaderValue};

use crate::app::App;
use crate::problem::Problem;

const PREFIX: &str = "flakehouse_token=";
const SECONDS: u32 = 30 * 24 * 3600;

/// The `Set-Cookie` value that signs a browser in, if `secret` is a token's. `request` has the
/// headers of the form's submission.
pub(crate) async fn sign_in(app: &App, request: &HeaderMap, secret: &str) -> Result<HeaderValue, Problem> {
    let secret = secret.trim();
    if app.keyring.identify(Some(secret)).await?.token.is_none() {
        return Ok(sign_out());
    }
    // TLS ends at a proxy, so only the browser can say that it is in use.
    let https = request.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let secure = if https { "; Secure" } else { "" };
    format!("{PREFIX}{secret}; {}; Max-Age={SECONDS}{secure}", attributes())
        .try_into()
        .map_err(Problem::invalid)
}

/// The `Set-Cookie` value that signs a browser out.
pub(crate) fn sign_out() -> HeaderValue {
    format!("{PREFIX}; {}; Max-Age=0", attributes()).try_into().expect("a base path is ASCII")
}

/// Other programs on the proxy's host are not sent the token.
fn attributes() -> String {
    let base = crate::mount::base_path();
    format!("Path={}; HttpOnly; SameSite=Strict", if base.is_empty() { "/" } else { &base })
}

pub(super) fn secret(request: &HeaderMap) -> Option<&str> {
    let lines =
        request.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    lines.filter_map(|pair| str::from_utf8(pair).ok()).find_map(|pair| pair.trim().strip_prefix(PREFIX))
}
