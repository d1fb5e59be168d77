//! A project's settings, their limits, and the values that `sql/` sees.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The value of `branches` under which the rule counts side branches too.
pub(crate) const ALL_BRANCHES: &str = "all";

/// The settings of one project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// How many of a case's last runs the rule looks at.
    pub window: u32,
    /// How many of those must have an outcome before the case can be flagged.
    pub min_executions: u32,
    /// The flaky score, in percent, from which a case is flagged.
    pub threshold: u32,
    /// The branches whose launches count, where `*` matches any text, or just `all`. With none, all
    /// count for verdicts, and the rule leaves side branches out once there is a launch on a main one.
    pub branches: Vec<String>,
    /// The flake rate that the team aims to stay under, as a ratio.
    pub target_flake_rate: f64,
    /// What opens and closes defects.
    pub detector: Detector,
    /// How many of a case's last runs the verdict looks at.
    pub verdict_window: u32,
    /// The branches on which a failure is evidence, where `*` matches any text.
    pub main_branches: Vec<String>,
    /// Whether the overview lists newly flagged cases.
    pub show_newly_flagged: bool,
    /// Whether uploads keep the end of what a failed attempt printed.
    pub keep_output: bool,
}

/// The judgement that defects follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Detector {
    /// The minority rule: `flagged`.
    Rule,
    /// The verdict `flaky`.
    Evidence,
}

impl Detector {
    /// The setting's value, as typed.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rule => "rule",
            Self::Evidence => "evidence",
        }
    }
}

/// A setting that cannot be applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// No setting has this name.
    #[error("there is no setting {0:?}; the settings are {keys}", keys = Settings::KEYS.join(", "))]
    Unknown(String),
    /// The value is of the wrong kind or out of range.
    #[error("{key} must be {expected}, not {value:?}")]
    #[allow(missing_docs)]
    Invalid { key: String, value: String, expected: String },
    /// No case could ever be flagged.
    #[error("min_executions ({min_executions}) may not exceed window ({window})")]
    #[allow(missing_docs)]
    MinimumAboveWindow { min_executions: u32, window: u32 },
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            window: 25,
            min_executions: 10,
            threshold: 30,
            branches: Vec::new(),
            target_flake_rate: 0.01,
            detector: Detector::Rule,
            verdict_window: 200,
            main_branches: vec!["main".into(), "master".into()],
            show_newly_flagged: true,
            keep_output: true,
        }
    }
}

impl Settings {
    /// The names of all settings.
    pub const KEYS: &[&str] = &[
        "window",
        "min_executions",
        "threshold",
        "branches",
        "target_flake_rate",
        "detector",
        "verdict_window",
        "main_branches",
        "show_newly_flagged",
        "keep_output",
    ];

    /// These settings with `changes` applied, as pairs of a name and a typed-in value.
    pub fn with(&self, changes: &[(String, String)]) -> Result<Self, SettingsError> {
        let mut next = self.clone();
        for (key, value) in changes {
            next.set(key, value.trim())?;
        }
        let Self { min_executions, window, .. } = next;
        if min_executions > window {
            return Err(SettingsError::MinimumAboveWindow { min_executions, window });
        }
        Ok(next)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), SettingsError> {
        let invalid = |expected: &str| SettingsError::Invalid {
            key: key.into(),
            value: value.into(),
            expected: expected.into(),
        };
        let whole = |text: &str, range: RangeInclusive<u32>| {
            let expected = format!("a whole number from {} to {}", range.start(), range.end());
            text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| invalid(&expected))
        };
        let flag = || value.parse().map_err(|_| invalid("true or false"));
        let list = || value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from);
        match key {
            "window" => self.window = whole(value, 2..=1000)?,
            "min_executions" => self.min_executions = whole(value, 1..=1000)?,
            "threshold" => self.threshold = whole(value.trim_end_matches('%'), 1..=50)?,
            "verdict_window" => self.verdict_window = whole(value, 50..=1000)?,
            "branches" if value == "auto" => self.branches.clear(),
            "branches" if value == "*" => self.branches = vec![ALL_BRANCHES.into()],
            "branches" => self.branches = list().collect(),
            "main_branches" => self.main_branches = list().collect(),
            "target_flake_rate" => {
                self.target_flake_rate = ratio(value)
                    .ok_or_else(|| invalid("a ratio such as 0.02, or a percentage such as 2%"))?;
            }
            "detector" => {
                let known = [Detector::Rule, Detector::Evidence].into_iter().find(|d| d.as_str() == value);
                self.detector = known.ok_or_else(|| invalid("rule or evidence"))?;
            }
            "show_newly_flagged" => self.show_newly_flagged = flag()?,
            "keep_output" => self.keep_output = flag()?,
            _ => return Err(SettingsError::Unknown(key.into())),
        }
        Ok(())
    }

    /// The only branches that count for anything, if there is such a list.
    pub(crate) fn listed_branches(&self) -> &[String] {
        if self.branches == [ALL_BRANCHES] { &[] } else { &self.branches }
    }

    /// The value of a `$name` placeholder in `sql/`.
    pub(crate) fn placeholder(&self, name: &str) -> Option<serde_json::Value> {
        Some(match name {
            "window" => self.window.into(),
            "window_preceding" => (self.window - 1).into(),
            "min_executions" => self.min_executions.into(),
            "threshold" => self.threshold.into(),
            "auto_branches" => self.branches.is_empty().into(),
            "all_branches" => self.listed_branches().is_empty().into(),
            "branches" => any_of(&self.branches).into(),
            "branch_list" if self.branches.is_empty() => "auto".into(),
            "branch_list" => self.branches.join(",").into(),
            "target_flake_rate" => self.target_flake_rate.into(),
            "detector" => self.detector.as_str().into(),
            "by_evidence" => (self.detector == Detector::Evidence).into(),
            "verdict_window" => self.verdict_window.into(),
            "verdict_preceding" => (self.verdict_window - 1).into(),
            "main_branches" => any_of(&self.main_branches).into(),
            "main_branch_list" => self.main_branches.join(",").into(),
            "show_newly_flagged" => self.show_newly_flagged.into(),
            "keep_output" => self.keep_output.into(),
            _ => return None,
        })
    }
}

/// A target of 100% or more means nothing, so a bare number from 1 up is a percentage.
fn ratio(text: &str) -> Option<f64> {
    let number: f64 = text.trim_end_matches('%').trim().parse().ok()?;
    let ratio = if text.ends_with('%') || number >= 1.0 { number / 100.0 } else { number };
    (0.0..=1.0).contains(&ratio).then_some(ratio)
}

/// A regular expression that matches any of these branch patterns, whole.
pub(crate) fn any_of(patterns: &[String]) -> String {
    let patterns: Vec<_> = patterns.iter().map(|glob| regex::escape(glob).replace(r"\*", ".*")).collect();
    format!("^({})$", patterns.join("|"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(key: &str, value: &str) -> Result<Settings, String> {
        Settings::default().with(&[(key.into(), value.into())]).map_err(|error| error.to_string())
    }

    #[test]
    fn values_out_of_range_name_the_range() {
        assert_eq!(
            set("threshold", "51").unwrap_err(),
            r#"threshold must be a whole number from 1 to 50, not "51""#
        );
        assert!(set("window", "1").unwrap_err().contains("2 to 1000"));
        assert!(set("window", "9").unwrap_err().contains("may not exceed window"));
        assert!(set("widow", "9").unwrap_err().contains("the settings are window"));
        assert!(set("target_flake_rate", "NaN").is_err());
    }

    #[test]
    fn a_target_is_a_ratio_or_a_percentage() {
        for spelling in ["0.02", "2%", "2"] {
            assert_eq!(set("target_flake_rate", spelling).unwrap().target_flake_rate, 0.02);
        }
    }

    #[test]
    fn only_the_star_is_special_in_a_branch() {
        let branches = set("branches", "v1.0, release/*").unwrap().branches;
        let pattern = regex::Regex::new(&any_of(&branches)).unwrap();
        assert_eq!(
            ["v1.0", "v1x0", "release/2", "pre-release/2"].map(|b| pattern.is_match(b)),
            [true, false, true, false]
        );
    }
}
