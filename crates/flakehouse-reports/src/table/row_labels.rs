//! A row's labels: those of the columns that `--label` names, over a JSON object in the column `labels`.

use super::{Options, mapping::is_header};
use crate::{Cause, Labels};

const COLUMN: &str = "labels";

/// Whether this header is the column of objects, which `--label labels` would keep as plain text.
pub(super) fn holds_objects(options: &Options, header: &str) -> bool {
    header.trim() == COLUMN && !options.labels.iter().any(|key| is_header(key, header))
}

/// Most rows have the labels of the row before, which are then shared.
#[derive(Default)]
pub(super) struct RowLabels {
    labels: Labels,
    cells: Vec<String>,
    has_met_other_text: bool,
}

impl RowLabels {
    pub(super) fn of<'a>(
        &mut self,
        object: &'a str,
        keys: &[String],
        values: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<&Labels, Cause> {
        let cells = values.clone().chain([object]);
        if !cells.clone().eq(&self.cells) {
            let read =
                if object.trim().is_empty() { Ok(Labels::new()) } else { serde_json::from_str(object) };
            self.has_met_other_text |= read.is_err();
            self.labels = read.unwrap_or_default();
            keys.iter().zip(values).try_for_each(|(key, value)| self.labels.insert(key, value))?;
            self.cells = cells.map(String::from).collect();
        }
        Ok(&self.labels)
    }

    /// The headers that were left out, with `labels` only if a cell of it was.
    pub(super) fn left_out(&self, mut unused: Vec<String>) -> Vec<String> {
        unused.retain(|header| header != COLUMN);
        unused.extend(self.has_met_other_text.then(|| COLUMN.into()));
        unused
    }
}
