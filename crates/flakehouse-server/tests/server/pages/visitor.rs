//! Reads pages and submits their forms as a browser would, and gives the tests one history to look at.

use reqwest::header::{COOKIE, HeaderMap, LOCATION, SET_COOKIE};
use reqwest::{RequestBuilder, StatusCode};

use crate::support::{Running, config};

pub(crate) const HOME: &str = "/projects/shop";
pub(crate) const MARKUP: &str = r#"<script>document.title="ran"</script>"#;

/// 48 executions, of which 30 passed, 3 of those on retry. The rule flags the first two cases.
const CASES: [(&str, &str); 4] = [
    ("totals", "PFPFPFPFPFPF"),
    (MARKUP, "PFPPFPPFPPFP"),
    ("checkout", "PPRPPPRPPPPR"),
    ("refund", "PPPPFFFFFFFF"),
];

/// A server whose project `shop` has the history above, in which `refund` is archived.
pub(crate) async fn shop() -> Running {
    let server = Running::start(config()).await;
    server.seed("shop", &CASES).await;
    server.decide("shop", flakehouse::Decision::Archive { case: "refund".into() }).await;
    server
}

pub(crate) fn case_page(name: &str) -> String {
    format!("{HOME}/cases/{}", flakehouse::case_id("cart", name))
}

pub(crate) struct Visitor<'a> {
    server: &'a Running,
    cookie: String,
}

impl<'a> Visitor<'a> {
    pub(crate) fn of(server: &'a Running) -> Self {
        Self { server, cookie: String::new() }
    }

    pub(crate) async fn signed_in(server: &'a Running, token: &str) -> Self {
        let mut visitor = Self::of(server);
        visitor.send(server.post("/sign-in").form(&[("token", token)])).await;
        visitor
    }

    /// Sends one request with the cookie, and keeps the cookie that comes back.
    pub(crate) async fn send(&mut self, request: RequestBuilder) -> Page {
        let response = request.header(COOKIE, &self.cookie).send().await.unwrap();
        let (status, headers) = (response.status(), response.headers().clone());
        let path = response.url().as_str().strip_prefix(&self.server.url).unwrap().into();
        if let Some(cookie) = headers.get(SET_COOKIE) {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().into();
        }
        Page { path, status, headers, html: response.text().await.unwrap() }
    }

    async fn follow(&mut self, request: RequestBuilder) -> Page {
        let mut page = self.send(request).await;
        while let Some(next) = page.headers.get(LOCATION) {
            page = self.send(self.server.get(next.to_str().unwrap())).await;
        }
        page
    }

    pub(crate) async fn open(&mut self, path: &str) -> Page {
        self.follow(self.server.get(path)).await
    }

    /// Presses the first `button` of a page, with its form's inputs as they are but for `typed`.
    pub(crate) async fn press(&mut self, page: &Page, button: &str, typed: &[(&str, &str)]) -> Page {
        let (before, after) = page.html.split_once(&format!(">{button}</button>")).expect(button);
        let start = before.rsplit_once("<form").unwrap().1;
        let form = format!("{start}>{}", after.split_once("</form>").unwrap().0);
        let controls = form.split("<input").skip(1).chain(start.rsplit("<button").next());
        let mut fields: Vec<_> = controls
            .filter_map(|tag| Some((attribute(tag, "name")?, attribute(tag, "value").unwrap_or_default())))
            .filter(|(name, _)| typed.iter().all(|(key, _)| key != name))
            .collect();
        fields.extend(typed.iter().map(|&(key, value)| (key.into(), value.into())));
        self.follow(self.server.post(&attribute(start, "action").unwrap()).form(&fields)).await
    }
}

pub(crate) struct Page {
    pub(crate) path: String,
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) html: String,
}

impl Page {
    /// The words of the page, with one space for each run of tags and spaces.
    fn text(&self) -> String {
        let pieces = self.html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        unescaped(&pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "))
    }

    #[track_caller]
    pub(crate) fn answers(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> &Self {
        assert!(self.text().contains(words), "{words:?} is not in: {}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn omits(&self, words: &str) -> &Self {
        assert!(!self.text().contains(words), "{words:?} is in: {}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn in_order(&self, pieces: &[&str]) -> &Self {
        let text = self.text();
        let rest = pieces.iter().try_fold(&*text, |rest, words| Some(rest.split_once(words)?.1));
        assert!(rest.is_some(), "{pieces:?} are not in this order in: {text}");
        self
    }

    /// Where the links that read `label` lead.
    pub(crate) fn links(&self, label: &str) -> Vec<String> {
        let ending = format!(">{label}</a>");
        let tags = self.html.split("<a").filter(|tag| tag.contains(&ending));
        tags.filter_map(|tag| attribute(tag, "href")).collect()
    }
}

/// An attribute of the tag in which `rest` starts.
fn attribute(rest: &str, name: &str) -> Option<String> {
    let (_, value) = rest.split('>').next()?.split_once(&format!(" {name}=\""))?;
    Some(unescaped(value.split('"').next()?))
}

fn unescaped(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}
