//! Addresses within the dashboard. Users' text enters them only encoded.

use std::fmt;

use url::form_urlencoded;

use crate::mount::base_path;

/// The parameters of a range of time, which a link passes on to those beneath it.
const RANGE: [&str; 3] = ["days", "since", "until"];
/// The parameters that choose what a page shows, and mean the same in every project.
const VIEW: [&str; 7] = ["show", "verdict", "sort", "reverse", "status", "search", "name"];

/// A path on this server, with its query. It is written with the server's base path.
#[derive(Debug, Clone)]
pub(crate) struct Link {
    path: String,
    pairs: Vec<(String, String)>,
    anchor: Option<&'static str>,
}

impl Link {
    /// A page outside any project.
    pub(super) fn to(path: &'static str) -> Self {
        Self { path: path.into(), pairs: Vec::new(), anchor: None }
    }

    /// A project's overview, under which its other pages lie.
    pub(super) fn project(name: &str) -> Self {
        Self::to("/projects").at(name)
    }

    pub(super) fn at(&self, segment: &str) -> Self {
        // A form writes a space as a plus, and a path does not.
        let encoded = form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>();
        Self { path: format!("{}/{}", self.path, encoded.replace('+', "%20")), ..Self::to("") }
            .in_range_of(self)
    }

    pub(super) fn in_range_of(self, other: &Self) -> Self {
        other
            .pairs()
            .filter(|(key, _)| RANGE.contains(key))
            .fold(self, |link, (key, value)| link.with(key, value))
    }

    /// Sets a parameter, or removes it if `value` is empty.
    pub(super) fn with(&self, key: &str, value: impl ToString) -> Self {
        let (mut link, value) = (self.clone(), value.to_string());
        link.pairs.retain(|(other, _)| other != key);
        link.pairs.extend((!value.is_empty()).then(|| (key.into(), value)));
        link
    }

    /// Has the browser scroll to the element with this id.
    pub(super) fn anchored(&self, anchor: &'static str) -> Self {
        Self { anchor: Some(anchor), ..self.clone() }
    }

    /// Whether this is the path's last segment.
    pub(super) fn ends_with(&self, segment: &str) -> bool {
        self.path.rsplit('/').next() == Some(segment)
    }

    /// The same view of another project. A case, a launch, a branch and an owner are one project's own.
    pub(super) fn in_project(&self, name: &str) -> Self {
        let page = match self.path.split('/').skip(3).collect::<Vec<_>>()[..] {
            [] | [""] => String::new(),
            ["launch"] => "/launches".into(),
            ["sql", query] => format!("/sql/{query}"),
            [page, ..] => format!("/{page}"),
        };
        let pairs = self.pairs.iter().filter(|(key, _)| RANGE.contains(&&**key) || VIEW.contains(&&**key));
        Self { path: Self::project(name).path + &page, pairs: pairs.cloned().collect(), anchor: None }
    }

    /// Without its parameters.
    pub(super) fn bare(&self) -> Self {
        Self { path: self.path.clone(), ..Self::to("") }
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str())
    }

    /// Reads an address that a request gave. Only a path on this server is accepted, so that no
    /// form can be made to lead elsewhere.
    pub(super) fn local(text: &str) -> Option<Self> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let path = path.strip_prefix(&*base_path()).filter(|rest| rest.starts_with('/')).unwrap_or(path);
        let plain = path.bytes().all(|byte| byte.is_ascii_graphic() && !b"\\#".contains(&byte));
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned().filter(|pair| !pair.1.is_empty());
        let link = Self { path: path.into(), pairs: pairs.collect(), anchor: None };
        (plain && path.starts_with("/projects/")).then_some(link)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish();
        write!(out, "{}{}{}{query}", base_path(), self.path, if query.is_empty() { "" } else { "?" })?;
        self.anchor.map_or(Ok(()), |anchor| write!(out, "#{anchor}"))
    }
}

/// `text`, if it is an address that is safe to link to: a script's is not.
pub(super) fn external(text: &str) -> Option<String> {
    url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_encoded_in_paths_and_queries() {
        let link = Link::project("a b/c+d").at("cases").with("search", "x&y=#").with("page", "");
        assert_eq!(link.to_string(), "/projects/a%20b%2Fc%2Bd/cases?search=x%26y%3D%23");
        assert_eq!(Link::local(&link.to_string()).unwrap().get("search"), Some("x&y=#"));
    }

    #[test]
    fn a_given_address_cannot_leave_the_server() {
        for text in ["//example.com", "https://example.com/projects/a", "/\\example.com", "/projects/a\r\nb"]
        {
            assert!(Link::local(text).is_none(), "{text}");
        }
    }

    #[test]
    fn only_web_addresses_are_linked() {
        assert_eq!(external("HTTPS://ci.example.com/1").as_deref(), Some("https://ci.example.com/1"));
        for text in ["javascript:alert(1)", " java\nscript:alert(1)", "data:text/html,x", "/builds/1"] {
            assert_eq!(external(text), None, "{text}");
        }
    }
}
