//! Finds a case by what a person calls it.

use arrow::array::RecordBatch;
use datafusion::prelude::ident;
use serde::Serialize;

use crate::catalog::{CASE_PATHS, CASE_SCORES, Views};
use crate::store::Snapshot;
use crate::{Project, Result, TriageError, batch, restarting};

/// The identity of a test.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The hash of suite and name: see [`case_id`](crate::case_id).
    pub case_id: String,
    /// The class, file or package that holds the test. It may be empty.
    pub suite: String,
    /// The test's name within its suite.
    pub name: String,
}

impl std::fmt::Display for Case {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.suite.as_str() {
            "" => out.write_str(&self.name),
            suite => write!(out, "{suite} › {}", self.name),
        }
    }
}

impl Project {
    /// Finds a case by its id, by its name, or by a part of its suite and name that no other has.
    pub async fn find_case(&self, text: &str) -> Result<Case> {
        restarting(|| async { self.snapshot().await?.find_case(text).await }).await
    }
}

impl Snapshot {
    /// A case that only uncounted branches have run has no score, and is found too.
    pub(crate) async fn find_case(&self, text: &str) -> Result<Case> {
        let named = |table| Views::of(self).scan(table)?.project(["case_id", "suite", "name"].map(ident));
        let cases = self
            .project
            .rows(named(CASE_PATHS)?.union_distinct(named(CASE_SCORES)?.build()?)?.build()?)
            .await?;
        let cases = batch::by_case(&cases)?;
        Ok(Case::at(&cases, find_row(&cases, text)?))
    }

    /// Every row of `case_scores`.
    pub(crate) async fn scores(&self) -> Result<RecordBatch> {
        self.project.rows(Views::of(self).scan(CASE_SCORES)?.build()?).await
    }
}

impl Case {
    /// The case with this suite and name.
    pub fn new(suite: &str, name: &str) -> Self {
        Self { case_id: crate::case_id(suite, name), suite: suite.into(), name: name.into() }
    }

    pub(crate) fn at(rows: &RecordBatch, row: usize) -> Self {
        let text = |column| batch::text(rows, column).value(row).to_owned();
        Self { case_id: text("case_id"), suite: text("suite"), name: text("name") }
    }
}

/// The row of `case_scores` that `text` names. A closer kind of match hides the looser ones.
pub(crate) fn find_row(scores: &RecordBatch, text: &str) -> Result<usize, TriageError> {
    let (ids, names, lower) =
        (batch::text(scores, "case_id"), batch::text(scores, "name"), text.to_lowercase());
    let tests: [&dyn Fn(usize) -> bool; 3] = [
        &|row| ids.value(row) == text,
        &|row| names.value(row) == text || Case::at(scores, row).to_string() == text,
        &|row| !text.is_empty() && Case::at(scores, row).to_string().to_lowercase().contains(&lower),
    ];
    for test in tests {
        match (0..scores.num_rows()).filter(|&row| test(row)).collect::<Vec<_>>()[..] {
            [] => {}
            [row] => return Ok(row),
            ref rows => {
                let examples = rows.iter().take(10).map(|&row| Case::at(scores, row)).collect();
                return Err(TriageError::AmbiguousCase { text: text.into(), matches: rows.len(), examples });
            }
        }
    }
    Err(TriageError::NoSuchCase(text.into()))
}
