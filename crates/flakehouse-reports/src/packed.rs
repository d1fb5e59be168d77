//! A launch's reports, already read, as one stream: gzipped JSON Lines, a header and then the attempts.

use std::{
    collections::HashSet,
    io::{self, BufWriter, Read, Write},
};

use chrono::{DateTime, Utc};
use flate2::{Compression, write::GzEncoder};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Attempt, Cause, Labels, Origin, Rename, Report, Status, Trace,
    budget::{Budget, OVERHEAD},
    error::Fault,
    input::{Input, Metered, gunzip},
    limits,
    naming::Key,
    runner::Runner,
};

/// The `Content-Type` of a packed report.
pub const PACKED_MEDIA_TYPE: &str = "application/vnd.flakehouse.attempts.v1";

const LINE_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    /// It shows a stream that was cut between two lines.
    attempts: usize,
    digest: [u8; 32],
    started_at: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    run_errors: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    runner: Option<Runner>,
}

/// How many errors of the run the header has room for.
const RUN_ERRORS: usize = 100;

/// Suite, name, file, attempt, status, duration and message, and the details if there are any.
#[derive(Deserialize)]
struct Line(
    String,
    String,
    Option<String>,
    u32,
    String,
    Option<i64>,
    Option<String>,
    #[serde(default)] Details,
);

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    former: Option<Key>,
    /// Of those that begin with this attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
    /// It has the number of the attempt before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    repeat: bool,
    #[serde(flatten)]
    trace: Trace,
}

impl Report {
    /// Writes the report for [`Reader::unpack`](crate::Reader::unpack). Its digest goes along, so it
    /// is the same upload at the other end.
    pub fn pack(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
        let header = Header {
            attempts: self.attempts.len(),
            digest: self.digest,
            started_at: self.started_at,
            run_errors: self.run_errors.iter().take(RUN_ERRORS).cloned().collect(),
            runner: self.runner,
        };
        serde_json::to_writer(&mut out, &header)?;
        for (index, attempt) in self.attempts.iter().enumerate() {
            let Attempt { suite, name, file, attempt, status, duration_ms: ms, message, .. } = attempt;
            out.write_all(b"\n")?;
            match self.details(index) {
                none if none == Details::default() => {
                    serde_json::to_writer(&mut out, &(suite, name, file, attempt, status, ms, message))
                }
                more => {
                    serde_json::to_writer(&mut out, &(suite, name, file, attempt, status, ms, message, more))
                }
            }?;
        }
        out.into_inner()?.finish().map(drop)
    }

    fn details(&self, index: usize) -> Details {
        let rename = self.renames.binary_search_by_key(&index, |rename| rename.first_attempt).ok();
        let origin = self.origins.binary_search_by_key(&index, |origin| origin.attempts.start).ok();
        Details {
            labels: self.labels.get(index).cloned().unwrap_or_default(),
            former: rename
                .map(|at| (self.renames[at].former_suite.clone(), self.renames[at].former_name.clone())),
            origin: origin.map(|at| self.origins[at].clone()),
            repeat: index > 0 && key(&self.attempts[index - 1]) == key(&self.attempts[index]),
            trace: self.attempts[index].trace.clone(),
        }
    }
}

pub(crate) fn read(input: impl Read, budget: &Budget) -> Result<Report, Fault> {
    let mut line = 1;
    read_lines(input, budget, &mut line).map_err(|cause| cause.at(line))
}

fn read_lines(input: impl Read, budget: &Budget, line: &mut u64) -> Result<Report, Cause> {
    let mut input = Input::new(Metered::new(gunzip(input)?));
    let Header { attempts: count, digest, started_at, run_errors, runner } =
        next(&mut input)?.ok_or(Cause::Empty)?;
    if count > limits::LAUNCH_ATTEMPTS {
        return Err(Cause::TooManyAttempts);
    }
    let (mut attempts, mut labels, mut renames, mut repeats) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let mut origins = Vec::<Origin>::new();
    for at in 0..count {
        *line += 1;
        let cut = || Cause::Truncated(format!("it has {} of its {count} attempts", attempts.len()));
        let Line(suite, name, file, attempt, status, duration_ms, message, details) =
            next(&mut input)?.ok_or_else(cut)?;
        if !(1..=limits::ATTEMPT).contains(&attempt) {
            return Err(Cause::Json(format!("an attempt's number is from 1 to {}", limits::ATTEMPT)));
        }
        let texts = [Some(&suite), Some(&name), file.as_ref(), message.as_ref()];
        let texts: usize = texts.into_iter().flatten().map(String::len).sum();
        budget
            .keep(size_of::<Attempt>() + OVERHEAD + texts + details.labels.bytes() + details.trace.bytes())?;
        repeats += usize::from(details.repeat);
        if let Some((former_suite, former_name)) = details.former {
            budget.keep(size_of::<Rename>() + former_suite.len() + former_name.len())?;
            renames.push(Rename { first_attempt: attempts.len(), former_suite, former_name });
        }
        let is_free = origins.last().is_none_or(|last| last.attempts.end <= at);
        origins.extend(details.origin.filter(|Origin { attempts, .. }| {
            is_free && attempts.start == at && (at + 1..=count).contains(&attempts.end)
        }));
        let duration_ms = duration_ms.filter(|duration| *duration >= 0);
        let (status, mut trace): (Status, _) = (status.parse()?, details.trace);
        trace.output = trace.output.filter(|_| status.is_failure()).and_then(|output| budget.output(&output));
        trace.position.take_if(|position| *position as usize > count);
        attempts.push(Attempt { suite, name, file, attempt, status, duration_ms, message, trace });
        labels.push(details.labels);
    }
    if next::<Line>(&mut input)?.is_some() {
        return Err(Cause::Json(format!("more attempts than the {count} that the header states")));
    }
    if attempts.iter().map(key).collect::<HashSet<_>>().len() + repeats < count {
        return Err(Cause::Json("an attempt is given twice".into()));
    }
    let (files, notes) = (Vec::new(), Vec::new());
    Ok(Report { attempts, started_at, digest, files, notes, labels, renames, run_errors, origins, runner })
}

fn key(attempt: &Attempt) -> (&str, &str, u32) {
    (&attempt.suite, &attempt.name, attempt.attempt)
}

fn next<T: DeserializeOwned>(input: &mut Input<'_>) -> Result<Option<T>, Cause> {
    let mut line = Vec::new();
    let found = input.next_line(&mut line, LINE_BYTES)?;
    found.map(|_| serde_json::from_slice(&line).map_err(|error| Cause::Json(error.to_string()))).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reader;

    fn report() -> Report {
        let xml = r#"<testsuite timestamp="2026-01-01T00:00:00Z">
            <testcase classname="a" name="é&#10;" file="a.rs" time="1.5"><flakyError message="x"/></testcase>
            <testcase name="b"><skipped/></testcase></testsuite>"#;
        Report { files: Vec::new(), ..crate::read("a.xml", xml.as_bytes(), None).unwrap() }
    }

    #[test]
    fn packing_loses_nothing() {
        let mut packed = Vec::new();
        report().pack(&mut packed).unwrap();
        assert_eq!(Reader::default().unpack("body", &packed[..]).unwrap(), report());
    }

    #[test]
    fn a_stream_cut_between_lines_is_no_smaller_launch() {
        let (mut packed, mut text) = (Vec::new(), String::new());
        report().pack(&mut packed).unwrap();
        gunzip(&packed[..]).unwrap().read_to_string(&mut text).unwrap();
        let error =
            Reader::default().unpack("body", text.rsplit_once('\n').unwrap().0.as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "body, line 4: the file is truncated: it has 2 of its 3 attempts");
    }
}
