//! Where callers reach the server, which a proxy may put under a path and another host.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{HOST, REFERER};
use axum::http::{HeaderMap, Uri};
use axum::middleware::Next;
use axum::response::Response;
use url::Url;

use crate::ServeError;

/// The first segments of the server's own paths, which a prefix must differ from.
const TAKEN: [&str; 9] =
    ["v1", "mcp", "projects", "assets", "sign-in", "sign-out", "healthz", "metrics", "openapi.json"];

tokio::task_local! {
    static BASE_PATH: Arc<str>;
}

/// The server's place behind a proxy. The default is the root of whatever host a request names.
#[derive(Debug, Clone, Default)]
pub struct Mount {
    base_path: Arc<str>,
    public_url: Option<Url>,
}

impl Mount {
    /// `base_path` is a prefix such as `/flakes`, or empty. The proxy may pass it on or strip it.
    /// `public_url` is the dashboard's address, for the commands that pages show.
    pub fn new(base_path: &str, public_url: Option<&str>) -> Result<Self, ServeError> {
        let segments: Vec<_> = base_path.split('/').filter(|segment| !segment.is_empty()).collect();
        let is_plain = |segment: &&str| {
            !segment.starts_with('.')
                && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte))
        };
        if !segments.iter().all(is_plain) || segments.first().is_some_and(|first| TAKEN.contains(first)) {
            return Err(ServeError::BasePath(base_path.into()));
        }
        let web = |text: &str| Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let public_url = public_url.map(str::trim).filter(|text| !text.is_empty());
        Ok(Self {
            base_path: segments.iter().flat_map(|segment| ["/", segment]).collect::<String>().into(),
            public_url: public_url.map(|text| web(text).ok_or(ServeError::PublicUrl)).transpose()?,
        })
    }

    /// The prefix, with no slash at its end.
    pub fn base_path(&self) -> &str {
        &self.base_path
    }

    /// Whether the public URL is one for other machines.
    pub(crate) fn is_public(&self) -> bool {
        self.public_url.as_ref().is_some_and(|url| !crate::access::is_loopback(url))
    }

    pub(crate) fn public_origin(&self) -> Option<String> {
        self.public_url.as_ref().map(|url| url.origin().ascii_serialization())
    }

    /// The server's address as the sender of this request knows it, as far as that can be told.
    pub(crate) fn address(&self, headers: &HeaderMap) -> String {
        let text = |name: &str| headers.get(name)?.to_str().ok()?.split(',').next().map(str::trim);
        let referred = || {
            let page = Url::parse(text(REFERER.as_str())?).ok()?;
            (text("sec-fetch-site")? == "same-origin").then(|| page.origin().ascii_serialization())
        };
        let named = || {
            let host = text("x-forwarded-host").or(text(HOST.as_str())).unwrap_or("localhost");
            format!("{}://{host}", text("x-forwarded-proto").unwrap_or("http"))
        };
        format!("{}{}", self.public_origin().or_else(referred).unwrap_or_else(named), self.base_path)
    }
}

/// The prefix of the request being answered. Errors and links need it where they have no state.
pub(crate) fn base_path() -> Arc<str> {
    BASE_PATH.try_with(Arc::clone).unwrap_or_default()
}

/// Takes the prefix off a request's path before it is routed, if the proxy has not.
pub(crate) async fn strip(State(mount): State<Mount>, mut request: Request, next: Next) -> Response {
    let asked = request.uri().path_and_query().map_or("", |asked| asked.as_str());
    let rest =
        asked.strip_prefix(mount.base_path()).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
    let inner = rest.filter(|_| !mount.base_path.is_empty());
    if let Some(uri) = inner.and_then(|rest| format!("/{}", rest.trim_start_matches('/')).parse::<Uri>().ok())
    {
        *request.uri_mut() = uri;
    }
    BASE_PATH.scope(mount.base_path, next.run(request)).await
}

/// `base` with more segments, each of which stays one segment.
pub(crate) fn beneath(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
