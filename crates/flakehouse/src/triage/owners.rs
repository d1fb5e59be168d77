//! Reads CODEOWNERS into the table `owner_rules`. `sql/case_owners.sql` applies them.

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::Regex;
use serde::Serialize;

use super::TriageError;

/// GitHub's own limit.
const FILE_BYTES: u64 = 3 << 20;
const PATTERN_BYTES: usize = 1_000;

fn regex(text: &str) -> Regex {
    Regex::new(text).expect("the expression is a constant")
}

/// GitLab's `^[Name][2] @default`.
static SECTION: LazyLock<Regex> = LazyLock::new(|| regex(r"^\^?\[([^\]]+)\](?:\[\s*\d*\s*\])?(\s.*)?$"));
/// A backslash keeps a space in the pattern.
static RULE: LazyLock<Regex> = LazyLock::new(|| regex(r"^((?:\\.|\S)+)(.*)$"));
static OWNER: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:@@?[\w.-]+(?:/[\w.-]+)*|[\w.+'-]+@[\w.-]+)$"));
static WILDCARD: LazyLock<Regex> = LazyLock::new(|| regex(r"\\.|\*+|."));

/// The rules of a CODEOWNERS file. The default has none.
#[derive(Debug, Clone, Default)]
pub struct CodeOwners {
    pub(super) rows: Vec<Rule>,
    skipped: Vec<String>,
}

/// A row of `owner_rules`. A line with several owners has several, and one with none has one.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Rule {
    line: i64,
    section: String,
    pattern: String,
    owner: Option<String>,
    /// Whether the pattern begins with GitLab's `!`.
    excludes: bool,
    regex: String,
    /// A folder's or file's name that every matching path has, or else empty.
    segment: String,
}

impl CodeOwners {
    /// Reads the file by GitLab's rules if it has a section or an exclusion, or if `name` is in `.gitlab`,
    /// and else by GitHub's. An error names the file as `name`.
    pub fn read(name: &str, content: impl Read) -> Result<Self, TriageError> {
        Self::read_as(name, content, name.contains(".gitlab"))
    }

    /// Like [`Self::read`], where the caller may know that the file `is_gitlabs`.
    pub fn read_as(name: &str, content: impl Read, is_gitlabs: bool) -> Result<Self, TriageError> {
        let refuse = |place: String, cause: String| TriageError::Owners { place, cause };
        let mut bytes = Vec::new();
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
        decoded
            .take(FILE_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(|cause| refuse(name.into(), cause.to_string()))?;
        if bytes.len() as u64 > FILE_BYTES {
            return Err(refuse(
                name.into(),
                format!("it is larger than the limit of {} MiB", FILE_BYTES >> 20),
            ));
        }
        // Only a pattern must be UTF-8: a comment may be in any encoding.
        let text = String::from_utf8_lossy(&bytes);
        let text = text.replace("\r\n", "\n");
        let lines = || text.split(['\n', '\r']).map(str::trim);
        let is_gitlabs = is_gitlabs
            || !name.contains(".github")
                && lines().any(|line| SECTION.is_match(line) || line.starts_with('!'));
        let (mut rows, mut section, mut defaults, mut skipped) =
            (Vec::new(), String::new(), Vec::new(), Vec::new());
        for (line, words) in (1..).zip(lines()) {
            let at_line = |cause| refuse(format!("{name}, line {line}"), cause);
            let mut named = |text: &str| {
                let (named, other) = owners(text, is_gitlabs);
                let fate = if is_gitlabs { "that word" } else { "the line" };
                skipped.extend(other.map(|word| format!(
                    "{name}, line {line}: {fate} is skipped, as an owner is @user, @org/team or an email address, \
                     not {word:?}; a space in a path needs a \\ before it"
                )));
                // GitHub skips the whole line.
                (is_gitlabs || other.is_none()).then_some(named)
            };
            if let Some(found) = SECTION.captures(words) {
                section = found[1].trim().to_lowercase();
                defaults = named(found.get(2).map_or("", |rest| rest.as_str())).unwrap_or_default();
            } else if let Some(found) = RULE.captures(words).filter(|_| !words.starts_with('#')) {
                let (pattern, Some(named)) = (&found[1], named(&found[2])) else { continue };
                let glob = pattern.strip_prefix('!').unwrap_or(pattern);
                if glob.len() > PATTERN_BYTES {
                    return Err(at_line(format!("a pattern has at most {PATTERN_BYTES} bytes")));
                }
                if glob.contains(char::REPLACEMENT_CHARACTER) {
                    return Err(at_line("the pattern is not UTF-8; save the file as UTF-8".into()));
                }
                let plain =
                    glob.split('/').rfind(|part| !part.is_empty() && !part.contains(['*', '?', '\\']));
                let rule = Rule {
                    line,
                    section: section.clone(),
                    pattern: pattern.into(),
                    owner: None,
                    excludes: glob != pattern,
                    regex: expression(glob, is_gitlabs),
                    segment: plain.unwrap_or_default().into(),
                };
                match if named.is_empty() { &defaults } else { &named }.as_slice() {
                    [] => rows.push(rule),
                    all => rows
                        .extend(all.iter().map(|owner| Rule { owner: Some(owner.clone()), ..rule.clone() })),
                }
            }
        }
        if rows.iter().all(|rule| rule.owner.is_none()) {
            let hint = skipped.first().map_or(String::new(), |first| format!(" ({first})"));
            return Err(refuse(
                name.into(),
                format!("no rule names an owner, as `/tests/ @team` would{hint}"),
            ));
        }
        // An account's name ignores case, so its first spelling stands for all.
        let mut spellings = HashMap::new();
        for owner in rows.iter_mut().filter_map(|rule| rule.owner.as_mut()) {
            *owner = spellings.entry(owner.to_lowercase()).or_insert_with(|| owner.clone()).clone();
        }
        Ok(Self { rows, skipped })
    }

    /// What was skipped, as its host skips it. Each names its line.
    pub fn warnings(&self) -> &[String] {
        &self.skipped
    }

    /// How many lines are rules.
    pub fn rules(&self) -> usize {
        self.rows.chunk_by(|a, b| a.line == b.line).count()
    }
}

/// The owners after a pattern, and the first other word. GitLab has no comments there, and reads on.
fn owners(text: &str, is_gitlabs: bool) -> (Vec<String>, Option<&str>) {
    let uncommented = || text.split_whitespace().take_while(|word| !word.starts_with('#'));
    let named: Vec<_> = match is_gitlabs {
        true => text
            .split(|c: char| c.is_whitespace() || ",;()#".contains(c))
            .map(|word| word.trim_end_matches('.'))
            .collect(),
        false => uncommented().collect(),
    };
    let named = named.into_iter().filter(|word| OWNER.is_match(word)).map(String::from).collect();
    (
        named,
        uncommented()
            .find(|word| !OWNER.is_match(if is_gitlabs { word.trim_end_matches(',') } else { word })),
    )
}

/// The regular expression for the paths that a pattern owns.
fn expression(glob: &str, is_gitlabs: bool) -> String {
    let parts: Vec<_> = glob.split('/').filter(|part| !part.is_empty()).collect();
    let is_anchored = glob.starts_with('/') || parts.len() > 1 && !is_gitlabs;
    let mut regex = String::from(if is_anchored { "(?s)^" } else { "(?s)(?:^|/)" });
    for (place, part) in parts.iter().enumerate() {
        let is_last = place + 1 == parts.len();
        if *part == "**" && !is_last {
            regex += "(?:.*/)?";
            continue;
        }
        regex.extend(WILDCARD.find_iter(part).map(|piece| match piece.as_str() {
            "?" => "[^/]".into(),
            stars if stars.starts_with('*') => "[^/]*".into(),
            letter => regex::escape(letter.strip_prefix('\\').unwrap_or(letter)),
        }));
        regex += match *part {
            _ if !is_last || glob.ends_with('/') => "/",
            // Unlike in .gitignore, `docs/*` leaves out the folders in docs.
            "*" => "$",
            _ => "(?:/|$)",
        };
    }
    regex
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_on_github() {
        for (glob, owned, others) in [
            ("*", "a b/c", ""),
            ("*.js", "a.js b/a.js", "a.json a_js"),
            ("/build/logs/", "build/logs/a build/logs/a/b", "x/build/logs/a build/logs"),
            ("docs/*", "docs/a", "docs/a/b x/docs/a"),
            ("apps/", "apps/a x/apps/a/b", "apps myapps/a"),
            ("**/logs", "logs/a x/y/logs/a", "blogs/a logs.py"),
            ("/apps/github", "apps/github apps/github/a", "apps/github2/a"),
            ("a/**/b.py", "a/b.py a/x/y/b.py", "a/xb.py"),
            ("a/**", "a/b a/b/c", "ab/c"),
            ("app/[id]/t?st.ts", "app/[id]/test.ts", "app/i/test.ts app/[id]/t/st.ts"),
            ("größe/", "x/größe/a", "grosse/a"),
        ] {
            let regex = Regex::new(&expression(glob, false)).unwrap();
            assert!(owned.split_whitespace().all(|path| regex.is_match(path)), "{glob}");
            assert!(!others.split_whitespace().any(|path| regex.is_match(path)), "{glob}");
        }
        assert!(Regex::new(&expression(r"my\ tests/", false)).unwrap().is_match("my tests/a"));
    }

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        let text = "# Teams\n*.py @a # all\n\n^[Docs][2] @b me@example.com\ndocs/\n";
        let read = |bytes: &[u8]| format!("{:?}", CodeOwners::read("f", bytes).unwrap());
        let windows = format!("\u{feff}{}", text.replace('\n', " \r\n").replace(" @", "\t@"));
        let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [windows.as_bytes(), &wide, text.replace('\n', "\r").as_bytes()] {
            assert_eq!(read(saved), read(text.as_bytes()));
        }
        assert_eq!(CodeOwners::read("f", text.as_bytes()).unwrap().rules(), 2);
    }

    #[test]
    fn only_a_pattern_must_be_utf_8() {
        assert_eq!(CodeOwners::read("f", &b"# Qualit\xe4t\n* @a # gr\xfcn"[..]).unwrap().rules(), 1);
        let error = CodeOwners::read("f", &b"* @a\ngr\xfcn/ @b"[..]).unwrap_err().to_string();
        assert!(error.starts_with("f, line 2: the pattern is not UTF-8"), "{error}");
    }

    fn read(name: &str, text: &str) -> (Vec<String>, usize) {
        let owners = CodeOwners::read(name, text.as_bytes()).unwrap();
        let is_match = |rule: &&Rule| Regex::new(&rule.regex).unwrap().is_match("shop/cart/test_sum.py");
        (
            owners.rows.iter().filter(is_match).filter_map(|rule| rule.owner.clone()).collect(),
            owners.warnings().len(),
        )
    }

    #[test]
    fn each_host_has_its_own_paths_comments_and_bad_lines() {
        let text = "cart/test_sum.py @deep\n*.py @py # or ask @help.\n/shop/ writers @shop\n";
        assert_eq!(read(".github/CODEOWNERS", text), (vec!["@py".into()], 1));
        let gitlabs = (["@deep", "@py", "@help", "@shop"].map(String::from).to_vec(), 1);
        assert_eq!(read(".gitlab/CODEOWNERS", text), gitlabs);
        assert_eq!(read("CODEOWNERS", &format!("[Tests]\n{text}")), gitlabs);
    }

    #[test]
    fn an_error_names_the_file_and_the_line() {
        let error = |text: &str| CodeOwners::read("CODEOWNERS", text.as_bytes()).unwrap_err().to_string();
        assert!(error("* @a, @b").contains(r#"line 1: the line is skipped"#));
        assert!(error("# none\n").starts_with("CODEOWNERS: no rule names an owner"));
        assert!(error(&"* @a\n".repeat(700_000)).contains("limit of 3 MiB"));
    }
}
