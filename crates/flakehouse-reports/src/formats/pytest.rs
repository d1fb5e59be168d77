//! What pytest's two JSON formats share.

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution, Shown},
    identity,
    labels::Carried,
    message,
};

/// The case of a node id, with the identity that pytest's JUnit XML gives it.
pub(super) fn case(node_id: &str, executions: Vec<Execution>) -> Case {
    let Some((file, rest)) = node_id.split_once("::") else {
        return Case::new(&module(node_id), identity::OUTSIDE, node_id, executions);
    };
    // Parameters may hold `::` too.
    let classes = rest[..rest.find('[').unwrap_or(rest.len())].rfind("::");
    let (classes, name) = classes.map_or(("", rest), |end| (&rest[..end], &rest[end + 2..]));
    let suite = identity::join([module(file), classes.replace("::", ".")], ".");
    Case::new(&suite, name, file, executions)
}

fn module(file: &str) -> String {
    let path = identity::of_file(file);
    path.strip_suffix(".py").unwrap_or(&path).replace('/', ".")
}

/// The markers among a test's keywords, which also name its parameters and all that holds it.
pub(super) fn markers<'a>(node_id: &str, keywords: impl Iterator<Item = &'a str>) -> Carried {
    let mut keywords: Vec<_> = keywords.filter(|keyword| !keyword.is_empty()).collect();
    // The last is the root folder.
    keywords.pop();
    let (place, parameters) = node_id.split_once('[').unwrap_or((node_id, ""));
    let is_marker = |keyword: &&str| {
        keyword.starts_with(char::is_alphabetic)
            && keyword.chars().all(|c| c.is_alphanumeric() || c == '_')
            && !matches!(*keyword, "pytestmark" | "parametrize" | "usefixtures" | "filterwarnings")
            && parameters.strip_suffix(']') != Some(keyword)
            && !place.split([':', '/']).any(|part| part == *keyword)
    };
    Carried::of_tags(keywords.into_iter().filter(is_marker))
}

/// Holds pytest's exit status against the cases that came after `before`.
pub(super) fn exited_with(status: i64, before: Shown, cases: &mut Cases) {
    let meaning = match status {
        0 => return,
        1 => return cases.says_failed(before, "that pytest exited with 1"),
        2 => ": it was interrupted",
        3 => ": it had an internal error",
        4 => ": its command line was wrong",
        5 => ": it collected no tests",
        _ => "",
    };
    cases.run_error(&format!("pytest exited with {status}{meaning}"));
}

/// One attempt, from its set-up, call and teardown.
#[derive(Default)]
pub(super) struct Phases {
    status: Option<Status>,
    ms: Option<f64>,
    message: Option<String>,
}

impl Phases {
    pub(super) fn add(
        &mut self,
        phase: &str,
        outcome: &str,
        seconds: Option<f64>,
        message: &str,
    ) -> Result<(), Cause> {
        self.ms = seconds.map(|seconds| seconds * 1e3 + self.ms.unwrap_or(0.0)).or(self.ms);
        let status = match (outcome, phase) {
            ("passed", "setup" | "teardown") => return Ok(()),
            ("failed" | "rerun" | "retried", "setup" | "teardown") => Status::Error,
            ("rerun" | "retried", _) => Status::Failed,
            (outcome, _) => outcome.parse()?,
        };
        if !self.failed() {
            self.status = Some(status);
            self.message = status.is_failure().then(|| message::clean(message)).flatten();
        } else if phase == "teardown" && status.is_failure() {
            self.message = Some(message::several([self.message.as_deref().unwrap_or_default(), message]));
        }
        Ok(())
    }

    pub(super) fn has_result(&self) -> bool {
        self.status.is_some()
    }

    pub(super) fn failed(&self) -> bool {
        self.status.is_some_and(Status::is_failure)
    }

    /// `otherwise` is the status of a test that was set up and never called.
    pub(super) fn execution(self, otherwise: Status) -> Execution {
        Execution::new(self.status.unwrap_or(otherwise), self.ms, &self.message.unwrap_or_default())
    }
}
