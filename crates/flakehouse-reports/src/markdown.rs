//! Users' text in a comment or an issue on GitHub or GitLab. A backslash stops neither a mention nor a
//! reference there, and a code span stops both.

use crate::printable;

/// The first `letters` of `text` as a code span on one line.
pub fn code(text: &str, letters: usize) -> String {
    let mut kept: String = text.chars().take(letters).collect();
    kept.extend((kept.len() < text.len()).then_some('…'));
    // Bots read a comment's source, spans included, for their own names.
    span(&kept.replace('@', "@\u{200b}"))
}

/// Names from CODEOWNERS as a code span, which notifies nobody.
pub fn owners(names: &str) -> String {
    span(&format!("{names:.200}"))
}

/// A sentence that may quote users. Each word that could be markup is a code span.
pub fn prose(text: &str, letters: usize) -> String {
    let word = |word: &str| {
        let bare = word.trim_end_matches(['.', ',', ':', ';']);
        let is_word = bare.chars().all(|letter| letter.is_alphanumeric() || letter == '\'');
        let is_figure = bare.starts_with(|first: char| first.is_ascii_digit())
            && bare
                .trim_end_matches('%')
                .chars()
                .all(|letter| letter.is_ascii_digit() || "-:.,".contains(letter));
        if is_word || is_figure { word.to_owned() } else { code(bare, letters) + &word[bare.len()..] }
    };
    format!("{text:.letters$}").split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}

fn span(text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_leaves_its_span() {
        assert_eq!(code("a `` b`\n/close", 50), r"``` a `` b`\n/close ```");
        assert_eq!(code("ask @all now", 8), "`ask @\u{200b}all…`");
        assert_eq!(code("", 8), "`  `");
    }

    #[test]
    fn prose_keeps_plain_words_and_figures() {
        assert_eq!(
            prose("Muted until 2026-01-31 09:00, at 12.5%: see #7, <b>, GH-7 and www.example.com.", 200),
            "Muted until 2026-01-31 09:00, at 12.5%: see `#7`, `<b>`, `GH-7` and `www.example.com`."
        );
    }
}
