//! Badges and strips. Each says in words or by its shape what its colour says.

use maud::{Markup, html};

use super::format::{NONE, label, percent};

/// How a case run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Pass,
    Retry,
    Fail,
    Skip,
}

impl Mark {
    const ALL: [Self; 4] = [Self::Pass, Self::Retry, Self::Fail, Self::Skip];

    pub(crate) fn of(outcome: Option<&str>, flaky_run: bool) -> Self {
        match outcome {
            _ if flaky_run => Self::Retry,
            Some("pass") => Self::Pass,
            Some(_) => Self::Fail,
            None => Self::Skip,
        }
    }

    /// Reads a letter of a query's `last_results`.
    fn of_letter(letter: char) -> Self {
        match letter {
            'P' => Self::Pass,
            'R' => Self::Retry,
            'F' => Self::Fail,
            _ => Self::Skip,
        }
    }

    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Retry => "retry",
            Self::Fail => "fail",
            Self::Skip => "skipped",
        }
    }

    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Pass => "passed",
            Self::Retry => "passed on retry",
            Self::Fail => "failed",
            Self::Skip => "skipped",
        }
    }

    /// The badge of a run whose runner reported `status`.
    pub(crate) fn badge(self, status: &str) -> Markup {
        let text = match self {
            Self::Pass => format!("✓ {}", label(status)),
            Self::Retry => "↻ Passed on retry".into(),
            Self::Fail => format!("✕ {}", label(status)),
            Self::Skip => label(status),
        };
        html! { span.badge.(self.class()) { (text) } }
    }
}

/// A case's last results, oldest first.
pub(crate) fn strip(letters: &str) -> Markup {
    let marks: Vec<_> = letters.chars().map(Mark::of_letter).collect();
    let stretches = marks.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), same[0].words()));
    let words = format!("Oldest first: {}", stretches.collect::<Vec<_>>().join(", "));
    html! {
        span.strip role="img" aria-label=(words) title=(words) { @for mark in marks { i.(mark.class()) {} } }
    }
}

pub(crate) fn legend() -> Markup {
    html! {
        span.legend aria-hidden="true" {
            @for mark in Mark::ALL { span { span.strip { i.(mark.class()) {} } (mark.words()) } }
        }
    }
}

/// A flaky score, which stands out if the rule flagged it.
pub(crate) fn score(flaky_score: Option<f64>, flagged: bool) -> Markup {
    html! {
        @if flagged {
            span.badge.flagged title="Flagged by the rule" { "Flagged " (percent(flaky_score)) }
        } @else {
            span.badge title="The flaky score; not flagged" { (percent(flaky_score)) }
        }
    }
}

pub(crate) fn critical(critical: bool) -> Markup {
    html! { @if critical { span.badge.accent { "Critical" } } }
}

/// Why the lists leave a case out, if they do.
pub(crate) fn absence(gone: bool, unmerged: bool) -> Markup {
    html! { @if unmerged { span.badge { "Never merged" } } @else if gone { span.badge { "Gone" } } }
}

pub(crate) fn verdict(verdict: Option<&str>) -> Markup {
    html! {
        @match verdict {
            Some("flaky") => span.badge.retry { "↻ Flaky" },
            Some("broken") => span.badge.fail { "✕ Broken" },
            Some("stable") => span.badge.pass { "✓ Stable" },
            Some(other) => span.badge { (label(other)) },
            None => span.muted { (NONE) },
        }
    }
}

pub(crate) fn defect_status(status: &str) -> Markup {
    html! { span.badge.accent[status == "open"] { (label(status)) } }
}

/// A failure's message: its first line, which opens to the whole if there is more.
pub(crate) fn message(text: &str) -> Markup {
    let text = text.trim();
    let first: String = text.lines().next().unwrap_or_default().chars().take(160).collect();
    html! {
        @if first.len() == text.len() {
            p.message { (text) }
        } @else {
            details.message { summary { (first) " …" } pre tabindex="0" { (text) } }
        }
    }
}
