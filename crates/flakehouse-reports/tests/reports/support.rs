//! Short ways to read a report and to say what it holds.

use std::{fs, io::Write, path::PathBuf};

use flakehouse_reports::{Attempt, Reader, Report, read, read_paths};
use flate2::{Compression, write::GzEncoder};
use tempfile::TempDir;

pub(crate) fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name].iter().collect()
}

pub(crate) fn load(name: &str) -> Report {
    read_paths(&[fixture(name)], None).unwrap()
}

/// Every fixture file, with its name.
pub(crate) fn fixtures() -> Vec<(String, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(fixture("")).min_depth(2).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let named = files.map(|entry| {
        (entry.file_name().to_string_lossy().into_owned(), std::fs::read(entry.path()).unwrap())
    });
    named.filter(|(name, _)| !name.ends_with("-container.json")).collect()
}

pub(crate) fn parse(text: impl AsRef<[u8]>) -> Report {
    read("report", text.as_ref(), None).unwrap()
}

pub(crate) fn refusal(text: impl AsRef<[u8]>) -> String {
    read("report", text.as_ref(), None).unwrap_err().to_string()
}

pub(crate) fn cases(report: &Report) -> impl Iterator<Item = &[Attempt]> {
    report.attempts.chunk_by(|a, next| (&a.suite, &a.name) == (&next.suite, &next.name))
}

/// One line a case: `suite | name: status status`.
pub(crate) fn runs(report: &Report) -> Vec<String> {
    cases(report).map(|run| format!("{} | {}: {}", run[0].suite, run[0].name, statuses(run))).collect()
}

pub(crate) fn statuses(run: &[Attempt]) -> String {
    run.iter().map(|attempt| attempt.status.as_str()).collect::<Vec<_>>().join(" ")
}

pub(crate) fn messages(report: &Report) -> Vec<&str> {
    report.attempts.iter().filter_map(|attempt| attempt.message.as_deref()).collect()
}

pub(crate) fn durations(report: &Report) -> Vec<Option<i64>> {
    report.attempts.iter().map(|attempt| attempt.duration_ms).collect()
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub(crate) fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

/// A report of a run that went wrong.
pub(crate) fn trouble(name: &str) -> String {
    fs::read_to_string(fixture("../trouble").join(name)).unwrap()
}

/// A report as a server gets it.
pub(crate) fn repacked(report: &Report) -> Report {
    let mut packed = Vec::new();
    report.pack(&mut packed).unwrap();
    Reader::default().unpack("body", &packed[..]).unwrap()
}
