//! All that the user says about a table: its [`Mapping`], its labels, and how it counts attempts.

use serde::Serialize;

use super::{Column, Mapping, mapping::is_header};
use crate::{Cause, Labels, error::excerpt};

/// How to read a table. With no labels and attempts from 1, it serializes as its `mapping` does.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Options {
    /// How headers and values translate to ours.
    #[serde(flatten)]
    pub mapping: Mapping,
    /// `--label COLUMN`: the columns that become labels, each under the name given here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Whether the `attempt` column counts retries, so that the first attempt is 0.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub attempts_from_zero: bool,
}

/// What each of a table's columns is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Located {
    /// Our columns, and their positions.
    pub columns: Vec<(Column, usize)>,
    /// The labels' keys, and their positions.
    pub labels: Vec<(String, usize)>,
    /// The headers that are neither.
    pub left_out: Vec<String>,
}

impl From<Mapping> for Options {
    fn from(mapping: Mapping) -> Self {
        Self { mapping, ..Self::default() }
    }
}

impl Options {
    /// [`Mapping::locate`], and the same for the labels.
    pub fn locate(&self, headers: &[&str]) -> Result<Located, Cause> {
        let columns = self.mapping.locate(headers)?;
        let labels = self.locate_labels(headers)?;
        let used = |index| columns.iter().any(|c| c.1 == index) || labels.iter().any(|l| l.1 == index);
        let left_out =
            headers.iter().enumerate().filter(|&(index, name)| !used(index) && !name.trim().is_empty());
        let left_out = left_out.map(|(_, name)| excerpt(name.trim())).collect();
        Ok(Located { columns, labels, left_out })
    }

    /// The number that the table gives a first try in this column: 0 or 1.
    pub fn first_number(&self, column: Column) -> u32 {
        u32::from(column != Column::Attempt || !self.attempts_from_zero)
    }

    pub(super) fn locate_labels(&self, headers: &[&str]) -> Result<Vec<(String, usize)>, Cause> {
        let mut keys = Labels::new();
        let locate = |key: &String| {
            keys.insert(key, "a value")?;
            let exact = headers.iter().position(|header| header.trim() == key.trim());
            let index = exact.or_else(|| headers.iter().position(|header| is_header(key, header)));
            let missing =
                || Cause::MissingLabel { header: key.clone(), headers: super::mapping::listed(headers) };
            Ok((key.trim().to_owned(), index.ok_or_else(missing)?))
        };
        self.labels.iter().map(locate).collect()
    }
}
