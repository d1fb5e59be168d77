//! The owners and mutes of the cases that failed.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;
use datafusion::prelude::{ident, lit};

use super::history::rows_of;
use crate::catalog::Views;
use crate::schema::{self, Log, columns};
use crate::{Project, Result, batch};

/// Those of `sql/gate/case_notes.sql`.
pub(super) fn schema() -> SchemaRef {
    columns(&[
        ("case_id owners muted_by", Utf8View),
        ("muted_until", schema::time()),
        ("mute_note", Utf8View),
    ])
}

impl Project {
    /// The rows of `sql/gate/case_notes.sql` for the cases of the `reported` attempts.
    pub(super) async fn case_notes(&self, views: &Views, reported: &RecordBatch) -> Result<RecordBatch> {
        let cases = || batch::text(reported, "case_id").iter().flatten();
        let mutes = views.scan(Log::Triage.name())?.filter(ident("action").eq(lit("mute")))?;
        let mut views = views
            .bind_plan("case_paths", rows_of(views, "case_paths", "case_id suite name file path", cases())?);
        // Whether a mute has ended takes long to plan, and most projects have none.
        if self.rows(mutes.project([ident("case_id")])?.limit(0, Some(1))?.build()?).await?.num_rows() == 0 {
            if self.rows(views.scan(Log::OwnerRules.name())?.limit(0, Some(1))?.build()?).await?.num_rows()
                == 0
            {
                return Ok(RecordBatch::new_empty(schema()));
            }
            let read = [("case_id author note", Utf8View), ("until", schema::time()), ("active", Boolean)];
            views = views.bind_rows("mutes", RecordBatch::new_empty(columns(&read)))?;
        }
        batch::by_case(&self.rows(views.plan("case_notes")?).await?)
    }
}
