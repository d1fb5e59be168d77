//! The comment's text. It is all the state that the jobs share: each has a section, under a hidden line of JSON.

use serde::{Deserialize, Serialize};

/// How the comment begins.
pub(super) const MARK: &str = "<!-- flakehouse ";
const SECTION: &str = "<!-- job ";
const END: &str = " -->";
/// GitHub takes 65,536 characters, and GitLab more.
const BYTES: usize = 65_000;
/// A section gets this much or nothing, which leaves room for its heading and a failure.
const LEAST_SHARE: usize = 1_500;
const CUT: &str = "- The rest is in the job's log.";

/// The newest push that a job has reported on.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Push {
    /// Only letters and digits.
    pub(super) commit: String,
    /// The host's number of the run or pipeline, which grows with time.
    pub(super) run: u64,
    /// Whether the host has just said that the pull request is at this commit.
    #[serde(skip)]
    pub(super) is_head: bool,
}

/// What a section's hidden line says. Its names are short, since a matrix may have 256 jobs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    /// A hash of the project, the workflow, the job's name and its place in the matrix.
    #[serde(rename = "j")]
    pub(super) name: u32,
    /// The run, and which re-run of it.
    #[serde(rename = "r")]
    pub(super) run: (u64, u64),
    /// A hash of the first case that it lists or else ran, which tells apart shards that have one name.
    #[serde(rename = "c")]
    pub(super) case: Option<u32>,
    /// A hash of its whole text.
    #[serde(rename = "t")]
    pub(super) text: u32,
    #[serde(rename = "p")]
    pub(super) passed: bool,
}

/// What one job has to report.
pub(super) struct Entry {
    pub(super) push: Push,
    pub(super) job: Job,
    /// Empty if it has nothing to say.
    pub(super) lines: Vec<String>,
    /// The hashes of the cases that it ran.
    pub(super) cases: std::collections::HashSet<u32>,
}

impl Entry {
    /// Two jobs of one run may look alike, as the calls of a reusable workflow do. So only a later run replaces.
    fn replaces(&self, other: &Job) -> bool {
        other.name == self.job.name
            && other.run < self.job.run
            && other.case.is_none_or(|case| self.cases.contains(&case))
    }

    fn is_overtaken_by(&self, other: &Job) -> bool {
        other.name == self.job.name
            && other.run > self.job.run
            && other.case.is_some_and(|case| self.cases.contains(&case))
    }
}

#[derive(Clone, Default)]
pub(super) struct Body {
    push: Push,
    sections: Vec<(Job, Vec<String>)>,
}

fn hidden<T: serde::de::DeserializeOwned>(line: &str, start: &str) -> Option<T> {
    serde_json::from_str(line.strip_prefix(start)?.strip_suffix(END)?).ok()
}

impl Body {
    pub(super) fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let push = lines.next().and_then(|line| hidden(line, MARK)).unwrap_or_default();
        let mut sections: Vec<(Job, Vec<String>)> = Vec::new();
        for line in lines.filter(|line| !line.is_empty()) {
            match (hidden(line, SECTION), sections.last_mut()) {
                (Some(job), _) => sections.push((job, Vec::new())),
                (None, Some((_, lines))) => lines.push(line.into()),
                (None, None) => {}
            }
        }
        Self { push, sections }
    }

    /// Moves on to `push`, and forgets an earlier commit. False if the comment is already about a later one.
    fn follow(&mut self, push: &Push) -> bool {
        if push.commit != self.push.commit {
            if push.run < self.push.run && !push.is_head {
                return false;
            }
            *self = Self::default();
        }
        self.push = Push { run: push.run.max(self.push.run), ..push.clone() };
        true
    }

    /// Takes in a second comment, which a race has made.
    pub(super) fn absorb(mut self, other: Self) -> Self {
        if self.follow(&other.push) {
            let known: Vec<_> = self.sections.iter().map(|(job, _)| job.clone()).collect();
            self.sections.extend(other.sections.into_iter().filter(|(job, _)| !known.contains(job)));
        }
        self
    }

    pub(super) fn with(mut self, entry: &Entry) -> Self {
        if self.follow(&entry.push) && !self.sections.iter().any(|(job, _)| entry.is_overtaken_by(job)) {
            self.sections.retain(|(job, _)| *job != entry.job && !entry.replaces(job));
            self.sections.extend((!entry.lines.is_empty()).then(|| (entry.job.clone(), entry.lines.clone())));
        }
        self.sections.sort_by_key(|(job, _)| (job.passed, job.name, job.case, job.text));
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    /// Whether both report the same, however much of it had room.
    pub(super) fn says_the_same(&self, other: &Self) -> bool {
        self.push.commit == other.push.commit
            && self.sections.iter().map(|(job, _)| job).eq(other.sections.iter().map(|(job, _)| job))
    }

    pub(super) fn text(&self) -> String {
        let line =
            |start, json: serde_json::Result<String>| format!("{start}{}{END}\n", json.unwrap_or_default());
        let commit = Some(&self.push.commit).filter(|commit| !commit.is_empty());
        let commit = commit.map_or(String::new(), |commit| format!(" at {commit:.10}"));
        // Jobs that are still running, and those with nothing to say, are not known here.
        let headline = match self.sections.iter().filter(|(job, _)| !job.passed).count() {
            0 => format!("Gate passed in the jobs that have reported so far{commit}"),
            failed => format!("Gate failed in {}{commit}", crate::output::count(failed, "job")),
        };
        let mut text =
            format!("{}### Flakehouse: {headline}\n", line(MARK, serde_json::to_string(&self.push)));
        let marks =
            self.sections.iter().map(|(job, _)| format!("\n{}", line(SECTION, serde_json::to_string(job))));
        let marks: Vec<_> = marks.collect();
        let mut room = BYTES.saturating_sub(text.len() + marks.iter().map(String::len).sum::<usize>());
        for (place, (mark, (_, lines))) in marks.iter().zip(&self.sections).enumerate() {
            if text.len() + mark.len() > BYTES {
                break;
            }
            let section = shortened(lines, (room / (marks.len() - place)).max(LEAST_SHARE).min(room));
            room -= section.len();
            text += &format!("{mark}{section}");
        }
        text
    }
}

/// As many `lines` as fit. Those of a list stay together, and others are paragraphs.
fn shortened(lines: &[String], bytes: usize) -> String {
    let (mut text, mut is_in_list) = (String::new(), false);
    for line in lines {
        let gap = if is_in_list && line.starts_with("- ") { "" } else { "\n" };
        if line != CUT && text.len() + line.len() + CUT.len() + 4 > bytes {
            return if text.is_empty() { text } else { format!("{text}{CUT}\n") };
        }
        text += &format!("{gap}{line}\n");
        is_in_list = line.starts_with("- ");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A job that ran one case, which is listed if it `failed`.
    fn entry(commit: &str, run: (u64, u64), (name, case): (u32, u32), failed: bool) -> Entry {
        Entry {
            push: Push { commit: commit.into(), run: run.0, is_head: false },
            job: Job { name, run, case: failed.then_some(case), text: case, passed: !failed },
            lines: failed.then(|| format!("- case {case}.")).into_iter().collect(),
            cases: [case].into(),
        }
    }

    fn after(entries: &[Entry]) -> String {
        entries.iter().fold(String::new(), |text, entry| Body::parse(&text).with(entry).text())
    }

    #[test]
    fn a_green_shard_clears_only_its_own_failures() {
        let red = || [entry("a", (7, 1), (1, 10), true), entry("a", (7, 1), (1, 11), true)];
        let then = |next| after(&red().into_iter().chain([next]).collect::<Vec<_>>());
        assert!(then(entry("a", (7, 1), (1, 12), false)).contains("failed in 2 jobs"));
        assert!(then(entry("a", (7, 2), (2, 10), false)).contains("failed in 2 jobs"));
        let rerun = then(entry("a", (7, 2), (1, 10), false));
        assert!(
            rerun.contains("failed in 1 job at a")
                && rerun.contains("case 11.")
                && !rerun.contains("case 10.")
        );
        assert!(then(entry("b", (8, 1), (2, 12), false)).contains("Gate passed"));
    }

    #[test]
    fn a_red_job_outlasts_its_green_twin_and_a_run_that_left_it_out() {
        for green in [entry("a", (7, 1), (1, 10), false), entry("a", (8, 1), (2, 10), false)] {
            assert!(after(&[entry("a", (7, 1), (1, 10), true), green]).contains("failed in 1 job"));
        }
    }

    #[test]
    fn a_late_job_of_an_earlier_push_or_run_changes_nothing() {
        let now = || entry("b", (8, 2), (1, 10), true);
        for late in [
            entry("a", (7, 1), (1, 10), false),
            entry("b", (7, 1), (1, 10), false),
            entry("b", (8, 1), (1, 10), false),
        ] {
            assert_eq!(after(&[now(), late]), after(&[now()]));
        }
    }

    #[test]
    fn the_largest_matrix_fits_and_every_job_is_counted() {
        let large = |name| Entry {
            lines: vec![format!("- {}", "é".repeat(150)); 300],
            ..entry("a", (7, 1), (name, name), true)
        };
        for jobs in [1, 3, 256] {
            let text = after(&(0..jobs).map(large).collect::<Vec<_>>());
            assert!((50_000..=BYTES).contains(&text.len()), "{jobs}: {}", text.len());
            assert!(text.contains(&format!("failed in {jobs} job")) && text.contains(CUT));
        }
    }
}
