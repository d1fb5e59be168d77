//! What a command reports back.

use serde::Serialize;

use crate::Defect;

/// What a refresh, a recompute or a decision changed.
#[derive(Debug, Clone, Default, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// The uploads that were taken in.
    pub uploads: usize,
    /// The uploads that were passed over, because they had been taken before.
    pub repeats: usize,
    /// The defects that opened, as they stand now.
    pub opened: Vec<Defect>,
    /// The defects that closed.
    pub closed: Vec<Defect>,
    /// Files that were set aside, models that failed, and uploads that contradict each other.
    pub warnings: Vec<String>,
}

impl Changes {
    /// These, and what changed after them.
    pub(crate) fn and(mut self, later: Self) -> Self {
        self.opened.extend(later.opened);
        self.closed.extend(later.closed);
        self.warnings.extend(later.warnings);
        Self { uploads: self.uploads + later.uploads, repeats: self.repeats + later.repeats, ..self }
    }
}
