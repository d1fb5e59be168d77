//! What a recompute would change under other settings.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::{Boolean, Utf8View};
use serde_json::json;

use crate::catalog::{CASE_SCORES, Views};
use crate::defects::{Defects, Scope};
use crate::refresh::Rebuild;
use crate::schema::columns;
use crate::{Project, Result, batch, restarting};

impl Project {
    /// The cases whose flag or open defect a recompute would change, if `changes` were made to the
    /// settings. It changes nothing.
    pub async fn preview(&self, changes: &[(String, String)]) -> Result<RecordBatch> {
        restarting(|| async {
            let mut draft = self.draft().await?;
            let stored = Views::of(&draft).scan(CASE_SCORES)?.build()?;
            draft.manifest.settings = draft.manifest.settings.with(changes)?;
            draft.manifest.models.clear();
            let replayed = draft.replay(&Rebuild { checked: Scope::All, tables: false }, false, None).await?;

            let were_open: HashSet<_> =
                Defects::live(&draft).await?.open().into_iter().map(|defect| defect.defect_id).collect();
            let defects =
                Defects::replayed(&draft, [&replayed.spans, &[]], &Scope::All, Some(i64::MAX)).await?;
            let opening = defects.opened.iter().filter(|defect| defect.is_open());
            let closing = defects.closed.iter().filter(|defect| were_open.contains(&defect.defect_id));
            let rows = opening
                .chain(closing)
                .map(|defect| json!({"case_id": defect.case_id, "opens": defect.is_open()}));
            let rows = batch::from_structs(
                columns(&[("case_id", Utf8View), ("opens", Boolean)]),
                &rows.collect::<Vec<_>>(),
            )?;

            let views =
                Views::of(&draft).bind_plan("previous_scores", stored).bind_rows("changed_defects", rows)?;
            let plan = views.plan("flag_changes")?;
            self.rows(plan).await
        })
        .await
    }
}
