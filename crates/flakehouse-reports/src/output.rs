//! What a failed attempt printed: its end, with secrets masked.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::{limits::OUTPUT_BYTES, message};

/// How much raw output is worth holding. A secret that its start cuts in two is then far from what is stored.
pub(crate) const RAW_BYTES: usize = 3 * OUTPUT_BYTES;

/// Keys and tokens that are known by their form. A group is what stays.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u)
          -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*----- (?su:.*?) (?: -----END\ [A-Z\ ]+----- | \z )
        | \b (?:
              gh[pousr]_ | github_pat_ | gl(?:pat|rt|dt|cbt|ptt)- | xox[a-z]- | xapp- | [sr]k_(?:live|test)_ | whsec_ | sk-
            | pypi- | dckr_pat_ | AIza | ya29\. | SG\. | hvs\. | ATATT
          ) [\w.=-]{16,}
        | \b (?:npm|hf|fh)_ [[:alnum:]]{30,}
        | \b (?:AKIA|ASIA) [A-Z0-9]{16} \b
        | \b eyJ[\w-]+ \. eyJ[\w-]+ \. [\w-]*
        | ( \b (?i:bearer)\ + ) [\w.~+/=-]{16,}
        | ( \b (?i:authorization) ["':=\ ]+ (?i:basic|token)\ + ) [\w.~+/=-]+
        | ( hooks\.slack\.com/ ) [\w/]+
        | ( :// [\w.%+-]* : ) (?u:[^\s/@]+) ( @ )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// A value that is known by its name, as in an environment, a header, JSON or a URL's query.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        ( (?i-u: cookie: ) \ * ) [^\n]+
        | ( (?i-u: passw(?:or)?d | passphrase | secret | token | credentials? | signature | cookie | \bsig | [_-]pass | [_-]pwd
                | (?:api|access|account|encryption|master|private|secret|signing)[_-]?key (?:_base)? )
            (?: _[A-Z0-9]+ )* \\?["']? [\ \t]* (?: => | [=:] ) [\ \t]*
            | --(?: password | token | secret | api-key ) \ + )
        (?: "[^"\n]*" | '[^'\n]*' | [^\s&;,=:][^\s&;,]* )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// The text without the keys and tokens that their form gives away.
pub(crate) fn without_keys(text: &str) -> Cow<'_, str> {
    SHAPES.replace_all(text, "${1}${2}${3}${4}***${5}")
}

/// An attempt's output as it is stored: plain, with secrets masked, and cut to its last [`OUTPUT_BYTES`].
///
/// ```
/// assert_eq!(flakehouse_reports::stored_output("DB_PASSWORD=hunter2\n").unwrap(), "DB_PASSWORD=***");
/// ```
pub fn stored_output(text: &str) -> Option<String> {
    let text = Some(end(text, RAW_BYTES)).filter(|text| !text.trim().is_empty())?;
    let masked = NAMED.replace_all(&without_keys(&message::plain(text)), "${1}${2}***").into_owned();
    Some(end(masked.trim(), OUTPUT_BYTES).to_owned()).filter(|text| !text.is_empty())
}

fn end(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The end of some output, while it is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Printed(Vec<u8>);

impl Printed {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(RAW_BYTES)..]);
        if self.0.len() > 2 * RAW_BYTES {
            self.0.drain(..self.0.len() - RAW_BYTES);
        }
    }

    /// Adds what begins a line, such as another stream.
    pub(crate) fn push_line(&mut self, bytes: &[u8]) {
        if self.0.last().is_some_and(|&last| last != b'\n') {
            self.0.push(b'\n');
        }
        self.push(bytes);
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl<'a> FromIterator<&'a Self> for Printed {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(streams: I) -> Self {
        let mut all = Self::default();
        streams.into_iter().for_each(|stream| all.push_line(&stream.0));
        all
    }
}
