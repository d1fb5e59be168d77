//! Reads reports and joins them into one launch.

use std::{collections::BTreeSet, io::Read};

use chrono::{DateTime, Utc};
use indexmap::{IndexMap, map::Entry};
use sha2::{Digest, Sha256};

use crate::{
    Attempt, Cause, DetailedReport, Error, Format, LabelError, Labels, Reader, Report, ReportFile, Status,
    budget::Budget,
    cases::{Case, Cases, Execution},
    error::Fault,
    formats::allure,
    input::{HEAD_BYTES, Input, Metered, gunzip},
    limits, sniff,
};

/// Which content to take for a report.
#[derive(Clone, Copy)]
pub(crate) enum Accept {
    /// Any known format.
    Any,
    /// Only content that looks like this format.
    Only(Format),
    /// Anything, read as this format.
    As(Format),
}

struct Run {
    file: Option<String>,
    labels: Labels,
    executions: Vec<Execution>,
}

impl Run {
    /// Orders two files' accounts of one case, worst last. The later fields only make the choice
    /// independent of the order of the files.
    fn severity(&self) -> impl Ord + use<'_> {
        let decided = |e: &&Execution| e.status.is_failure() || e.status == Status::Passed;
        let failed = self.executions.iter().rfind(decided).map(|e| e.status.is_failure());
        let details: Vec<_> = self.executions.iter().map(|e| (e.status, e.duration_ms, &e.message)).collect();
        (failed, self.executions.len(), details, &self.file, &self.labels)
    }
}

#[derive(Default)]
pub(crate) struct Launch {
    runs: IndexMap<(String, String), Run>,
    /// Allure writes a file an attempt, so its cases are known only once a folder is read.
    allure: IndexMap<String, allure::Results>,
    budget: Budget,
    dropped_label: Option<Box<LabelError>>,
    attempts: usize,
    overlaps: usize,
    has_run_error: bool,
    started_at: Option<DateTime<Utc>>,
    digests: BTreeSet<[u8; 32]>,
    pub(crate) files: Vec<ReportFile>,
    pub(crate) notes: Vec<String>,
}

impl Launch {
    pub(crate) fn new(reader: &Reader) -> Self {
        Self { budget: Budget::new(reader.max_bytes), ..Self::default() }
    }

    /// `size` is a lower bound on the input's bytes, by which a huge report is refused unread.
    pub(crate) fn add(
        &mut self,
        name: &str,
        input: impl Read,
        size: u64,
        accept: Accept,
    ) -> Result<(), Error> {
        self.try_add(name, input, size, accept).map_err(|fault| fault.in_file(name))
    }

    fn try_add(&mut self, name: &str, input: impl Read, size: u64, accept: Accept) -> Result<(), Fault> {
        let mut bytes = Metered::new(gunzip(input)?);
        let mut text = Input::new(&mut bytes);
        text.budget = self.budget.clone();
        let head = text.peek(HEAD_BYTES)?;
        let format = match (accept, sniff::format(head)) {
            (Accept::As(format), Ok(_) | Err(Cause::UnknownFormat)) => format,
            (Accept::Only(wanted), Ok(found)) if found != wanted => return Err(Cause::UnknownFormat.into()),
            (_, found) => found?,
        };
        if size > limits::REPORT_BYTES {
            return Err(Cause::TooLarge.into());
        }
        let mut cases = Cases::new(self.budget.clone());
        let mut results = allure::Results::default();
        format.read(text, &mut cases, &mut results)?;
        self.budget.settle();
        if !self.digests.insert(bytes.digest()?) {
            self.notes.push(format!("{name}: passed over, as it is a copy of another report"));
            return Ok(());
        }

        let attempts = cases.attempts() + results.len();
        self.attempts += attempts;
        if self.attempts > limits::LAUNCH_ATTEMPTS {
            return Err(Cause::TooManyAttempts.into());
        }
        if attempts == 0 {
            cases.notes.push("the report holds no tests".to_owned());
        }
        if format == Format::Allure {
            let folder = name.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder);
            self.allure.entry(folder.to_owned()).or_default().append(&mut results);
        }
        self.notes.extend(cases.notes.drain(..).map(|note| format!("{name}: {note}")));
        self.files.push(ReportFile { name: name.to_owned(), format, attempts });
        self.merge(cases);
        Ok(())
    }

    /// Nothing shows that one file is a retry of another, so of two accounts the worse stands.
    fn merge(&mut self, cases: Cases) {
        self.has_run_error |= cases.has_run_error;
        self.started_at = self.started_at.into_iter().chain(cases.started_at).min();
        for Case { suite, name, file, carried, executions } in cases.into_distinct() {
            self.dropped_label = self.dropped_label.take().or(carried.dropped);
            let run = Run { file, labels: carried.labels, executions };
            match self.runs.entry((suite, name)) {
                Entry::Vacant(entry) => {
                    entry.insert(run);
                }
                Entry::Occupied(mut entry) => {
                    self.overlaps += 1;
                    if run.severity() > entry.get().severity() {
                        entry.insert(run);
                    }
                }
            }
        }
    }

    pub(crate) fn finish(mut self) -> Result<DetailedReport, Error> {
        for (folder, results) in std::mem::take(&mut self.allure) {
            self.merge(allure::cases(results).map_err(|cause| Fault::from(cause).in_file(&folder))?);
        }
        if self.overlaps > 0 {
            self.notes.push(format!(
                "{} result(s) are for a case that another file reports too, and the worse one stands; \
                 ingest matrix jobs apart with --environment, and re-runs with --run-attempt",
                self.overlaps
            ));
        }
        if let Some(error) = &self.dropped_label {
            self.notes.push(format!("some of the reports' labels were dropped: {error}"));
        }
        let (mut attempts, mut labels) = (Vec::with_capacity(self.attempts), Vec::new());
        for ((suite, name), Run { file, labels: own, executions }) in std::mem::take(&mut self.runs) {
            labels.resize(labels.len() + executions.len(), own);
            attempts.extend(executions.into_iter().zip(1..).map(|(execution, attempt)| Attempt {
                suite: suite.clone(),
                name: name.clone(),
                file: file.clone(),
                attempt,
                status: execution.status,
                duration_ms: execution.duration_ms,
                message: execution.message,
            }));
        }
        let digest = self.digests.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into();
        let Self { started_at, files, notes, has_run_error, .. } = self;
        Ok(DetailedReport {
            report: Report { attempts, started_at, digest, files, notes, has_run_error },
            labels,
        })
    }
}
