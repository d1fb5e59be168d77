//! What a request for rows asks for, and the answer's headers: encoding, paging and revalidation.

use axum::extract::FromRequestParts;
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, ETAG, IF_NONE_MATCH, LINK, VARY,
};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use flakehouse::Parameter;
use url::form_urlencoded;

use crate::app::App;
use crate::problem::Problem;
use crate::query::{Encoding, Page, Rows};

pub(super) const TRUNCATED: HeaderName = HeaderName::from_static("flakehouse-truncated");
pub(super) const TOTAL: HeaderName = HeaderName::from_static("flakehouse-total");
pub(super) const FORMAT: &str = "format";
pub(super) const COUNT: &str = "count";
pub(super) const FORMATS: [(&str, Encoding); 4] = [
    ("json", Encoding::Json),
    ("csv", Encoding::Csv),
    ("raw-csv", Encoding::RawCsv),
    ("arrow", Encoding::Arrow),
];
pub(super) const OFFSET: &str = "offset";
pub(super) const PAGE_SIZE: &str = "page_size";
pub(super) const JSON: &str = "application/json";
pub(super) const CSV: &str = "text/csv";
pub(super) const ARROW: &str = "application/vnd.apache.arrow.stream";

pub(super) struct Wanted {
    /// The query string, but for paging.
    pub(super) arguments: Vec<(String, String)>,
    pub(super) page: Page,
    pub(super) encoding: Encoding,
    /// Whether the address names the encoding, as a link to a download does.
    is_download: bool,
    uri: Uri,
    /// The tags of answers that the caller already has.
    known: Option<HeaderValue>,
}

impl FromRequestParts<App> for Wanted {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Problem> {
        let (mut page, mut arguments) = (app.first_page(), Vec::new());
        for (name, value) in form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()) {
            let number = |least: usize| {
                let wrong =
                    || Problem::invalid(format!("{name} must be a whole number from {least}, not {value:?}"));
                value.parse().ok().filter(|number| *number >= least).ok_or_else(wrong)
            };
            match name.as_ref() {
                OFFSET => page.offset = number(0)?,
                PAGE_SIZE => page.size = number(1)?.min(app.config.limits.rows),
                _ => arguments.push((name.into_owned(), value.into_owned())),
            }
        }
        let known = request.headers.get(IF_NONE_MATCH).filter(|_| request.method.is_safe()).cloned();
        Ok(Self {
            arguments,
            page,
            encoding: preferred(&request.headers),
            is_download: false,
            uri: request.uri.clone(),
            known,
        })
    }
}

/// The encoding that `Accept` weighs highest; of equals, the first. JSON if it names none.
fn preferred(headers: &HeaderMap) -> Encoding {
    let accept = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let offers = accept.rsplit(',').filter_map(|range| {
        let mut parts = range.split(';').map(str::trim);
        let encoding = match parts.next()?.to_ascii_lowercase().as_str() {
            JSON => Encoding::Json,
            CSV => Encoding::Csv,
            ARROW => Encoding::Arrow,
            _ => return None,
        };
        let weight: f32 = parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0);
        (weight > 0.0).then_some((weight, encoding))
    });
    offers.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(Encoding::Json, |(_, encoding)| encoding)
}

impl Wanted {
    /// Takes `format` and `count` out of the arguments, unless they are among the query's `own`.
    pub(super) fn beside(mut self, own: &[Parameter]) -> Result<Self, Problem> {
        let is_ours = |name: &str| {
            [FORMAT, COUNT].contains(&name) && own.iter().all(|parameter| parameter.name != name)
        };
        for (name, value) in self.arguments.extract_if(.., |(name, _)| is_ours(name)) {
            let wrong =
                |allowed: &str| Problem::invalid(format!("{name} must be one of {allowed}, not {value:?}"));
            if name == COUNT {
                self.page.counts = value.parse().map_err(|_| wrong("true, false"))?;
            } else {
                let known = FORMATS.into_iter().find(|(word, _)| *word == value);
                self.encoding = known.ok_or_else(|| wrong(&FORMATS.map(|(word, _)| word).join(", ")))?.1;
                self.is_download = self.encoding != Encoding::Json;
            }
        }
        Ok(self)
    }

    /// For a route that has no parameters of its own.
    pub(super) fn alone(self) -> Result<Self, Problem> {
        let wanted = self.beside(&[])?;
        match wanted.arguments.first() {
            Some((name, _)) => Err(Problem::invalid(format!(
                "there is no parameter {name:?}; this route takes offset, page_size, count and format"
            ))),
            None => Ok(wanted),
        }
    }

    pub(super) fn answer(&self, Rows { body, etag, more, total }: Rows) -> Response {
        let (kind, ending) = match self.encoding {
            Encoding::Json => (JSON, "json"),
            Encoding::Csv | Encoding::RawCsv => ("text/csv; charset=utf-8", "csv"),
            Encoding::Arrow => (ARROW, "arrows"),
        };
        let mut response = match self.has(&etag) {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => ([(CONTENT_TYPE, HeaderValue::from_static(kind))], body).into_response(),
        };
        let headers = response.headers_mut();
        headers.insert(ETAG, etag);
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
        headers.insert(VARY, HeaderValue::from_static("accept"));
        headers.extend(total.map(|total| (TOTAL, total.into())));
        if self.is_download {
            let name = self.uri.path().rsplit('/').next().unwrap_or_default();
            let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            let file = format!("attachment; filename=\"{name}.{ending}\"");
            headers.extend(file.try_into().map(|file| (CONTENT_DISPOSITION, file)));
        }
        if more {
            headers.insert(TRUNCATED, HeaderValue::from_static("true"));
            headers.extend(self.next_page().try_into().map(|link| (LINK, link)));
        }
        response
    }

    fn has(&self, etag: &HeaderValue) -> bool {
        fn opaque(tag: &str) -> &str {
            tag.trim().trim_start_matches("W/")
        }
        let (Some(Ok(known)), Ok(etag)) = (self.known.as_ref().map(HeaderValue::to_str), etag.to_str())
        else {
            return false;
        };
        known.split(',').any(|tag| tag == "*" || opaque(tag) == opaque(etag))
    }

    fn next_page(&self) -> String {
        let asked = form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(asked.filter(|(name, _)| name != OFFSET && name != PAGE_SIZE))
            .append_pair(PAGE_SIZE, &self.page.size.to_string())
            .append_pair(OFFSET, &self.page.offset.saturating_add(self.page.size).to_string())
            .finish();
        format!("<{}{}?{query}>; rel=\"next\"", crate::mount::base_path(), self.uri.path())
    }
}
