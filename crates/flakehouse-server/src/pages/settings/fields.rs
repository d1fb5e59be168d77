//! Each setting's field: its help, and how it is drawn.

use flakehouse::Settings;
use maud::{Markup, html};

use crate::pages::parts::format::decimal;

enum Input {
    /// With its least and greatest value, its step and its unit.
    Number(u32, u32, &'static str, &'static str),
    /// With what it means when empty.
    Text(&'static str),
    Choice(&'static [(&'static str, &'static str)]),
}

pub(super) struct Field {
    pub(super) key: &'static str,
    pub(super) label: &'static str,
    input: Input,
    help: &'static str,
    pub(super) value: fn(&Settings) -> String,
}

const RULE: &[Field] = &[
    Field {
        key: "threshold",
        label: "Threshold",
        input: Input::Number(1, 50, "1", "%"),
        help: "The score from which a case is flagged. A lower threshold flags more cases, and a higher one \
            fewer. No score exceeds 50%.",
        value: |settings| settings.threshold.to_string(),
    },
    Field {
        key: "window",
        label: "Window",
        input: Input::Number(2, 1000, "1", "runs"),
        help: "How many of a case’s last runs are scored. A short window flags and clears sooner; a long one \
            is steadier.",
        value: |settings| settings.window.to_string(),
    },
    Field {
        key: "min_executions",
        label: "Minimum executions",
        input: Input::Number(1, 1000, "1", "runs"),
        help: "A case with fewer passes and failures than this in its window is never flagged. It may not \
            exceed the window.",
        value: |settings| settings.min_executions.to_string(),
    },
    Field {
        key: "branches",
        label: "Branches",
        input: Input::Text("auto"),
        help: "Left empty, the rule counts main branches, and verdicts all. Write all, or the only branches that \
            count, with commas; * matches any text.",
        value: |settings| settings.branches.join(", "),
    },
];

const VERDICTS: &[Field] = &[
    Field {
        key: "detector",
        label: "Defects follow",
        input: Input::Choice(&[("rule", "The rule"), ("evidence", "The verdict")]),
        help: "The verdict also counts a pass on retry, and tells a flaky case from one that broke and was \
            fixed.",
        value: |settings| settings.detector.as_str().into(),
    },
    Field {
        key: "verdict_window",
        label: "Verdict window",
        input: Input::Number(50, 1000, "1", "runs"),
        help: "How many of a case’s last runs in each environment the verdict looks at.",
        value: |settings| settings.verdict_window.to_string(),
    },
    Field {
        key: "main_branches",
        label: "Main branches",
        input: Input::Text("none"),
        help: "A failure on these is evidence for the verdict. On others it may be the change’s own fault.",
        value: |settings| settings.main_branches.join(", "),
    },
];

const OVERVIEW: &[Field] = &[
    Field {
        key: "target_flake_rate",
        label: "Target flake rate",
        input: Input::Number(0, 100, "any", "%"),
        help: "The line in Flakiness by day. It flags nothing.",
        value: |settings| decimal(settings.target_flake_rate * 100.0, 8),
    },
    Field {
        key: "show_newly_flagged",
        label: "Newly flagged cases",
        input: Input::Choice(&[("true", "Show"), ("false", "Hide")]),
        help: "Whether the overview lists them.",
        value: |settings| settings.show_newly_flagged.to_string(),
    },
];

const UPLOADS: &[Field] = &[Field {
    key: "keep_output",
    label: "Output of failures",
    input: Input::Choice(&[("true", "Keep"), ("false", "Drop")]),
    help: "Whether uploads keep the end of what a failed attempt printed. The usual tokens and keys are masked.",
    value: |settings| settings.keep_output.to_string(),
}];

pub(super) const GROUPS: [(&str, &[Field]); 4] =
    [("The rule", RULE), ("Defects and verdicts", VERDICTS), ("Overview", OVERVIEW), ("Uploads", UPLOADS)];

impl Field {
    /// With the text that was `typed` in place of the present value, and what is `wrong` with it.
    pub(super) fn draw(&self, present: &Settings, typed: Option<&str>, wrong: Option<&str>) -> Markup {
        let Self { key, label, input, help, .. } = self;
        let (loaded, help_id, invalid) =
            ((self.value)(present), format!("{key}-help"), wrong.map(|_| "true"));
        let value = typed.unwrap_or(&loaded);
        html! {
            div.field {
                label for=(key) { (label) }
                span {
                    @match input {
                        Input::Number(min, max, step, unit) => {
                            input #(key) name=(key) value=(value) aria-describedby=(help_id) aria-invalid=[invalid]
                                type="number" min=(min) max=(max) step=(step) required;
                            (unit)
                        },
                        Input::Text(otherwise) => {
                            input #(key) name=(key) value=(value) aria-describedby=(help_id) aria-invalid=[invalid]
                                type="text" placeholder=(otherwise) autocapitalize="off" spellcheck="false";
                        },
                        Input::Choice(options) => select #(key) name=(key) aria-describedby=(help_id) aria-invalid=[invalid] {
                            @for (option, text) in *options { option value=(option) selected[*option == value] { (text) } }
                        },
                    }
                }
                p #(help_id) { @if let Some(wrong) = wrong { b.fault { (wrong) ". " } } (help) }
                input type="hidden" name={ "was_" (key) } value=(loaded);
                @if typed.is_some() { input type="hidden" name={ "edited_" (key) }; }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_form_has_every_setting() {
        let mut keys: Vec<_> =
            GROUPS.into_iter().flat_map(|(_, fields)| fields).map(|field| field.key).collect();
        let mut all = Settings::KEYS.to_vec();
        keys.sort_unstable();
        all.sort_unstable();
        assert_eq!(keys, all);
    }

    #[test]
    fn the_ranges_of_the_form_are_those_of_the_settings() {
        let wide = Settings::default()
            .with(&[("window".into(), "1000".into()), ("min_executions".into(), "1".into())]);
        for field in [RULE, VERDICTS].into_iter().flatten() {
            let Input::Number(min, max, ..) = field.input else { continue };
            let fits =
                |value: u32| wide.as_ref().unwrap().with(&[(field.key.into(), value.to_string())]).is_ok();
            assert_eq!([min - 1, min, max, max + 1].map(fits), [false, true, true, false], "{}", field.key);
        }
    }
}
