//! Short ways to fill a project and to look at it.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, TimeDelta, Utc};
use flakehouse::reports::table::Mapping;
use flakehouse::reports::{Attempt, Report, Status};
use flakehouse::{
    Changes, Decided, Decision, Launch, Project, Result, Signature, Store, Uploaded, restarting,
};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use parquet::arrow::ArrowWriter;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

pub(crate) fn memory() -> Store {
    unretained(Store::new(Arc::new(InMemory::new())))
}

/// A compaction then removes at once what it supersedes.
pub(crate) fn unretained(store: Store) -> Store {
    store.with_retention(TimeDelta::zero())
}

pub(crate) fn project() -> Project {
    memory().project("shop").unwrap()
}

/// Launches are six hours apart, and the first is at the start of 2026.
pub(crate) fn time_of(launch: usize) -> DateTime<Utc> {
    "2026-01-01T00:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::hours(6 * (launch as i64 - 1))
}

pub(crate) fn launch(number: usize) -> Launch {
    let mut launch = Launch::new(number.to_string());
    launch.time = Some(time_of(number));
    launch
}

/// The attempts that a letter stands for: `P` passed, `F` failed, `R` passed on retry, `-` was
/// skipped, and `.` did not run.
pub(crate) fn statuses(letter: char) -> &'static [Status] {
    match letter {
        'P' => &[Status::Passed],
        'F' => &[Status::Failed],
        'R' => &[Status::Failed, Status::Passed],
        '-' => &[Status::Skipped],
        '.' => &[],
        other => panic!("{other:?} is not a result"),
    }
}

/// A report of the suite `cart`, with a letter for each case. Every attempt takes 100 ms.
pub(crate) fn report(cases: &[(&str, char)]) -> Report {
    let mut report =
        flakehouse::reports::read("one.tap", &b"TAP version 13\n1..1\nok 1 - a\n"[..], None).unwrap();
    let attempts = cases.iter().flat_map(|&(name, letter)| {
        statuses(letter).iter().zip(1..).map(move |(&status, attempt)| Attempt {
            suite: "cart".into(),
            name: name.into(),
            file: None,
            attempt,
            status,
            duration_ms: Some(100),
            message: status.is_failure().then(|| "expected 2 items".into()),
            trace: Default::default(),
        })
    });
    (report.attempts, report.digest) = (attempts.collect(), Sha256::digest(format!("{cases:?}")).into());
    report
}

/// Uploads one launch a letter, numbered from `first`, and does not refresh.
pub(crate) async fn upload(project: &Project, first: usize, cases: &[(&str, &str)]) {
    for at in 0..cases.iter().map(|(_, letters)| letters.len()).max().unwrap() {
        let results = cases.iter().filter_map(|(name, letters)| Some((*name, letters.chars().nth(at)?)));
        let report = report(&results.collect::<Vec<_>>());
        if !report.attempts.is_empty() {
            project.upload(&launch(first + at), &report).await.unwrap();
        }
    }
}

pub(crate) async fn import(project: &Project, table: &[u8]) -> Result<Vec<Uploaded>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(table)?;
    project.import(&[file.path().into()], &Mapping::default()).await
}

pub(crate) fn pairs(text: &str) -> Vec<(String, String)> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').expect("KEY=VALUE"));
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

pub(crate) async fn decide(project: &Project, decision: Decision) -> Result<Decided> {
    project.decide(&decision, &signature()).await
}

pub(crate) fn signature() -> Signature {
    Signature { author: "triager".into(), note: None }
}

pub(crate) async fn add_model(project: &Project, name: &str, sql: &str) -> Result<Changes> {
    project.add_models(&[(name.into(), sql.into())], &signature()).await
}

/// `SEEDS=500` searches further than a routine run does.
pub(crate) fn seeds(routine: u64) -> impl Iterator<Item = (u64, StdRng)> {
    let count = std::env::var("SEEDS").map_or(routine, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, StdRng::seed_from_u64(seed)))
}

pub(crate) async fn with_settings(settings: &str) -> Project {
    let project = project();
    decide(&project, Decision::Settings(pairs(settings))).await.unwrap();
    project
}

/// Each case changes its habits now and then, so that defects open and close.
pub(crate) fn letters(random: &mut StdRng, launches: usize) -> String {
    let habits: [&[u8]; 6] = [b"P", b"PF", b"PPPFR", b"F", b"PF-.", b"-"];
    let mut letters = String::new();
    while letters.len() < launches {
        let habit = habits.choose(random).unwrap();
        letters.extend((0..random.random_range(2..9)).map(|_| *habit.choose(random).unwrap() as char));
    }
    letters[..launches].into()
}

/// Each value as text. Fractions have at most four decimals, and times no zone.
pub(crate) fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL").with_timestamp_tz_format(Some("%Y-%m-%dT%H:%M"));
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter().map(|column| {
            (ArrayFormatter::try_new(column, &options).unwrap(), column.data_type().is_floating())
        });
        let columns: Vec<_> = columns.collect();
        let cell = |(column, floating): &(ArrayFormatter, bool), row| match column.value(row).to_string() {
            text if text.is_empty() => "(empty)".into(),
            text if *floating && text != "NULL" => {
                ((text.parse::<f64>().unwrap() * 1e4).round() / 1e4).to_string()
            }
            text => text,
        };
        rows.extend(
            (0..batch.num_rows()).map(|row| columns.iter().map(|column| cell(column, row)).collect()),
        );
    }
    rows
}

/// The answer to `sql`, one line a row.
pub(crate) async fn rows(project: &Project, sql: &str) -> Vec<String> {
    let batches =
        restarting(|| async { Ok(project.session().await?.sql(sql).await?.collect().await?) }).await;
    cells(&batches.unwrap_or_else(|error| panic!("{sql}: {error}"))).iter().map(|row| row.join(" ")).collect()
}

/// The rows of each of `tables`, sorted and labelled, for comparing one store with another.
pub(crate) async fn dump(project: &Project, tables: &[&str]) -> Vec<String> {
    let session = project.session().await.unwrap();
    let mut lines = Vec::new();
    for table in tables {
        let batches = session.sql(&format!("SELECT * FROM {table}")).await.unwrap().collect().await.unwrap();
        lines.extend(cells(&batches).iter().map(|row| format!("{table}: {}", row.join(" "))));
    }
    lines.sort();
    lines
}

/// Names the rows that only one side has, where `assert_eq!` would print every row.
#[track_caller]
pub(crate) fn assert_same(found: &[String], expected: &[String], context: &str) {
    let only = |a: &[String], b: &[String]| {
        a.iter().filter(|row| !b.contains(row)).take(8).cloned().collect::<Vec<_>>().join("\n")
    };
    assert!(
        found == expected,
        "{context}\nunexpected:\n{}\nmissing:\n{}\n({} rows against {})",
        only(found, expected),
        only(expected, found),
        found.len(),
        expected.len()
    );
}

/// The paths of the store's objects under `prefix`, sorted, and without the Delta logs in it.
pub(crate) async fn paths(store: &Store, prefix: &str) -> Vec<String> {
    let listing = store.objects().list(Some(&prefix.into())).map_ok(|object| object.location.to_string());
    let mut paths: Vec<_> = listing.try_collect().await.unwrap();
    paths.retain(|path| !path[prefix.len()..].contains("_delta_log"));
    paths.sort();
    paths
}

pub(crate) fn parquet(batches: &[RecordBatch]) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batches[0].schema(), None).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

pub(crate) async fn read(store: &Store, path: &str) -> Vec<u8> {
    store.objects().get(&path.into()).await.unwrap().bytes().await.unwrap().into()
}

pub(crate) async fn write(store: &Store, path: &str, content: Vec<u8>) {
    store.objects().put(&path.into(), content.into()).await.unwrap();
}
