//! Keeps what differs between machines and runs out of a case's name.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use sha2::{Digest, Sha256};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::limits::NAME_BYTES;

/// The case that takes a failure which belongs to no test, such as a file that does not load.
pub(crate) const OUTSIDE: &str = "(outside any test)";

/// The default text of an object in Java, and in Python and Ruby.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let java = r"((?-u:\b)[A-Z][0-9A-Za-z_$]*@|;@)[0-9a-f]{5,8}([^0-9A-Za-z_.-]|$)";
    Regex::new(&format!("{java}|( at 0x|:0x)[0-9a-fA-F]{{8,16}}")).expect("a valid pattern")
});

/// The run's random seed, as fast-check and randomizedtesting put it in a name.
static SEED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r" ?\(with seed=-?[0-9]+\)| ?\{(?:#[0-9]+ )?seed=\[[0-9A-F:]+\](?: #[0-9]+)?\}")
        .expect("a valid pattern")
});

/// A suite or case name as it is stored.
pub(crate) fn stable(name: &str) -> String {
    let name = without_checkout(name.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    let name = if name.contains('@') || name.contains("0x") {
        ADDRESS.replace_all(name, "${1}${3}…${2}")
    } else {
        Cow::Borrowed(name)
    };
    let name = if name.contains("seed=") { SEED.replace_all(&name, "").into_owned().into() } else { name };
    let name = normal(&name).into_owned();
    if name.len() <= NAME_BYTES {
        return name;
    }
    let hash = hex::encode(&Sha256::digest(&name)[..8]);
    let kept = name.floor_char_boundary(NAME_BYTES - hash.len() - "…".len());
    format!("{}…{hash}", &name[..kept])
}

/// Composes accents, which macOS writes apart in file names, and drops NULs, which Postgres clients
/// cannot take.
pub(crate) fn normal(text: &str) -> Cow<'_, str> {
    if (text.is_ascii() || is_nfc(text)) && !text.contains('\0') {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.chars().filter(|&c| c != '\0').nfc().collect())
    }
}

pub(crate) fn is_absolute(text: &str) -> bool {
    text.starts_with(['/', '\\'])
        || text.starts_with("file:/")
        || matches!(text.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}

/// Whether a path is that of JavaScript or TypeScript.
pub(crate) fn is_script(path: &str) -> bool {
    let endings = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];
    path.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending))
}

/// Reduces the absolute path of a file to its last part, to which [`Naming`](crate::naming::Naming)
/// adds its folders within the checkout. Anything else, such as the route `/users/new`, stays as it is.
pub(crate) fn without_checkout(text: &str) -> &str {
    if !is_absolute(text) {
        return text;
    }
    let last = text.rsplit(['/', '\\']).next().unwrap_or(text);
    let is_file = last.rsplit_once('.').is_some_and(|(_, extension)| {
        !extension.is_empty() && extension.bytes().all(|b| b.is_ascii_alphabetic())
    });
    if is_file { last } else { text }
}

/// A source file as a suite name, the same on Windows as elsewhere.
pub(crate) fn of_file(path: &str) -> String {
    let path = without_checkout(path).replace('\\', "/");
    path.trim_start_matches("./").to_owned()
}

/// A .NET test's name without the class that some runners put before it.
pub(crate) fn within<'a>(class: &str, name: &'a str) -> &'a str {
    name.strip_prefix(class).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name)
}

/// Joins the titles that are not empty.
pub(crate) fn join<S: AsRef<str>>(titles: impl IntoIterator<Item = S>, separator: &str) -> String {
    let mut joined = String::new();
    for title in titles {
        let title = without_checkout(title.as_ref());
        if !joined.is_empty() && !title.is_empty() {
            joined.push_str(separator);
        }
        joined.push_str(title);
    }
    joined
}
