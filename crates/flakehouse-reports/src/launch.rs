//! Reads reports and joins them into one launch.

use std::{
    collections::BTreeSet,
    io::{BufRead, Read},
};

use chrono::{DateTime, Utc};
use indexmap::{IndexMap, map::Entry};
use sha2::{Digest, Sha256};

use crate::{
    Attempt, Cached, Cause, Error, Format, Origin, Reader, Rename, Report, ReportFile,
    budget::Budget,
    cases::{Case, Cases, ended_in_failure},
    error::Fault,
    formats::allure,
    input::{HEAD_BYTES, Input, Metered, gunzip},
    limits, modules,
    naming::{Key, Naming},
    order::{self, Listed},
    retry_files,
    runner::Runner,
    sniff,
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

#[derive(Default)]
pub(crate) struct Launch {
    /// The cases of each file, under its name.
    cases: Vec<(String, Vec<Case>)>,
    /// The module that each of those files is of.
    modules: Vec<Option<String>>,
    /// Allure writes a file an attempt, so its cases are known only once a folder is read.
    allure: IndexMap<String, allure::Results>,
    budget: Budget,
    naming: Naming,
    attempts: usize,
    runners: Vec<Option<Runner>>,
    started_at: Option<DateTime<Utc>>,
    digests: BTreeSet<[u8; 32]>,
    pub(crate) files: Vec<ReportFile>,
    pub(crate) notes: Vec<String>,
    pub(crate) run_errors: Vec<String>,
}

impl Launch {
    pub(crate) fn new(reader: &Reader) -> Self {
        Self {
            budget: Budget::new(reader.max_bytes),
            naming: Naming::new(reader.checkout.clone()),
            ..Self::default()
        }
    }

    /// `size` is a lower bound on the input's bytes, by which a huge report is refused unread.
    pub(crate) fn add(
        &mut self,
        name: &str,
        input: impl Read,
        size: u64,
        accept: Accept,
    ) -> Result<(), Error> {
        let added = self.try_add(name, input, size, accept);
        self.budget.close_report();
        added.map_err(|fault| fault.in_file(name))
    }

    /// Takes the errors in one of the files that Allure writes beside its results.
    pub(crate) fn add_allure_errors(&mut self, name: &str, input: impl Read) -> Result<(), Error> {
        let mut text = Input::new(Metered::new(input));
        text.budget = self.budget.clone();
        let results = self.allure.entry(folder(name).to_owned()).or_default();
        allure::read_errors(text, results).map_err(|fault| fault.in_file(name))
    }

    fn try_add(&mut self, name: &str, input: impl Read, size: u64, accept: Accept) -> Result<(), Fault> {
        let mut bytes = Metered::new(gunzip(input)?);
        let mut text = Input::new(&mut bytes);
        text.budget = self.budget.clone();
        let head = text.peek(HEAD_BYTES)?;
        let (format, start) = match (accept, sniff::format(head)) {
            (Accept::As(format), Ok((found, start))) => (format, if found == format { start } else { 0 }),
            (Accept::As(format), Err(Cause::UnknownFormat)) => (format, 0),
            (Accept::Only(wanted), Ok((found, _))) if found != wanted => {
                return Err(Cause::UnknownFormat.into());
            }
            (_, Err(Cause::UnknownFormat)) if sniff::resembles_report(name, head) => {
                return Err(Cause::Garbled.into());
            }
            (_, found) => found?,
        };
        if size > limits::REPORT_BYTES {
            return Err(Cause::TooLarge.into());
        }
        text.consume(start);
        let mut cases = Cases::new(self.budget.clone());
        let mut results = allure::Results::default();
        format.read(text, &mut cases, &mut results)?;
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
            self.allure.entry(folder(name).to_owned()).or_default().append(results);
        }
        self.runners.push(cases.runner.or(Runner::of(format, name)));
        self.runners.dedup();
        self.files.push(ReportFile { name: name.to_owned(), format, attempts });
        self.take(name, cases);
        Ok(())
    }

    fn take(&mut self, name: &str, mut cases: Cases) {
        if let Some(error) = cases.run_errors.first() {
            cases.notes.push(format!("an error outside the tests: {error}"));
        }
        self.notes.extend(cases.notes.iter().map(|note| format!("{name}: {note}")));
        self.run_errors.extend(cases.run_errors.iter().map(|error| format!("{name}: {error}")));
        self.started_at = self.started_at.into_iter().chain(cases.started_at).min();
        // Gradle, Maven and Bazel keep these reports in their caches.
        let is_built = name.rsplit(['/', '\\']).next().is_some_and(|file| file.starts_with("TEST-"))
            || name.contains("testlogs");
        for (time, cached) in
            cases.cases.iter_mut().map(|case| &mut case.origin).filter(|(_, cached)| *cached == Cached::No)
        {
            (*time, *cached) = (
                cases.started_at,
                if is_built && cases.started_at.is_some() { Cached::Maybe } else { Cached::No },
            );
        }
        order::place(&mut cases.cases, self.cases.len() as u32, cases.started_at);
        self.naming.name(&mut cases.cases);
        self.modules.push(cases.module.or_else(|| modules::of_report(name)));
        self.cases.push((name.to_owned(), cases.cases));
    }

    /// Unless its path says so, no file is a retry of another, so of two accounts the worse stands.
    fn merge(&mut self) -> IndexMap<Key, Case> {
        let (mut merged, mut overlaps) = (IndexMap::<Key, Case>::new(), 0);
        modules::tell_apart(&mut self.cases, &self.modules);
        for mut case in retry_files::join(std::mem::take(&mut self.cases)) {
            match merged.entry((std::mem::take(&mut case.suite), std::mem::take(&mut case.name))) {
                Entry::Vacant(entry) => drop(entry.insert(case)),
                Entry::Occupied(mut entry) => {
                    overlaps += 1;
                    if severity(&case) > severity(entry.get()) {
                        entry.insert(case);
                    }
                }
            }
        }
        if overlaps > 0 {
            self.notes.push(format!(
                "{overlaps} result(s) are for a case that another file reports too, and the worse one stands; \
                 ingest matrix jobs apart with --environment, and re-runs with --run-attempt"
            ));
        }
        merged
    }

    pub(crate) fn finish(mut self) -> Result<Report, Error> {
        for (folder, results) in std::mem::take(&mut self.allure) {
            self.take(&folder, results.into_cases().map_err(|cause| Fault::from(cause).in_file(&folder))?);
        }
        let merged = self.merge();
        if let Some(error) = merged.values().find_map(|case| case.carried.dropped.as_ref()) {
            self.notes.push(format!("some of the reports' labels were dropped: {error}"));
        }
        if let Some(root) = &self.naming.guessed_root {
            self.notes.push(format!(
                "the checkout is taken to have been at {root}; if it was not, name it with --root"
            ));
        }
        let (mut attempts, mut labels, mut renames) =
            (Vec::with_capacity(self.attempts), Vec::new(), Vec::new());
        let (mut origins, newest) =
            (Vec::<Origin>::new(), merged.values().filter_map(|case| case.origin.0).max());
        let mut places = Vec::with_capacity(self.attempts);
        for ((suite, name), Case { file, carried, executions, former, origin, .. }) in merged {
            // Any task runner may bring back some packages' reports, which are then older than the rest.
            let (started_at, is_older) = (
                origin.0,
                origin.0.zip(newest).is_some_and(|(own, newest)| (newest - own).num_minutes() > 0),
            );
            let (cached, end) =
                (if is_older { Cached::Maybe } else { origin.1 }, attempts.len() + executions.len());
            match origins.last_mut() {
                Some(last)
                    if (last.started_at, last.cached, last.attempts.end)
                        == (started_at, cached, attempts.len()) =>
                {
                    last.attempts.end = end
                }
                _ if end > attempts.len()
                    && (cached != Cached::No || started_at.is_some() && self.files.len() > 1) =>
                {
                    origins.push(Origin { attempts: attempts.len()..end, started_at, cached })
                }
                _ => {}
            }
            if let Some((former_suite, former_name)) = former.map(|former| *former) {
                renames.push(Rename { first_attempt: attempts.len(), former_suite, former_name });
            }
            labels.resize(labels.len() + executions.len(), carried.labels);
            let mut attempt = 0;
            for execution in executions {
                attempt += u32::from(!execution.is_repeat || attempt == 0);
                let timed =
                    execution.trace.started_at.map(|time| Listed { began: Some(time), ..Listed::default() });
                places.push(execution.listed.or(timed));
                attempts.push(Attempt {
                    suite: suite.clone(),
                    name: name.clone(),
                    file: file.clone(),
                    attempt,
                    status: execution.status,
                    duration_ms: execution.duration_ms,
                    message: execution.message,
                    trace: execution.trace,
                });
            }
        }
        for (attempt, position) in attempts.iter_mut().zip(order::positions(&places)) {
            attempt.trace.position = position;
        }
        let digest = self.digests.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into();
        let Self { started_at, files, notes, run_errors, runners, .. } = self;
        let runner = if let [runner] = runners[..] { runner } else { None };
        Ok(Report {
            attempts,
            started_at,
            digest,
            files,
            notes,
            labels,
            renames,
            run_errors,
            origins,
            runner,
        })
    }
}

fn folder(name: &str) -> &str {
    name.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder)
}

/// Orders two files' accounts of one case, worst last. The later fields only make the choice
/// independent of the order of the files.
fn severity(case: &Case) -> impl Ord + use<'_> {
    let details: Vec<_> = case.executions.iter().map(|e| (e.status, e.duration_ms, &e.message)).collect();
    (ended_in_failure(&case.executions), case.executions.len(), details, &case.file, &case.carried.labels)
}
