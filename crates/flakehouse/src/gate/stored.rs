//! The gate's judgement of a launch that is already stored.

use std::collections::HashMap;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use datafusion::prelude::{ident, lit};

use crate::catalog::{NOTABLE_ATTEMPTS, present_views};
use crate::schema::{self, ATTEMPTS};
use crate::{Project, Result, batch, restarting};

impl Project {
    /// The rows that the gate gives for some `failures` of a stored launch, each an environment and a
    /// case's id, and each by the last run of its job. The rows have that `environment` too.
    pub async fn blame(&self, launch_id: &str, failures: &[(String, String)]) -> Result<RecordBatch> {
        // A short list spares reading other cases, and a long one costs more to plan than it spares.
        let cases = match failures.len() {
            ..=100 => ident("case_id").in_list(failures.iter().map(|(_, id)| lit(id)).collect(), false),
            _ => lit(true),
        };
        restarting(|| async {
            let views = present_views(self).await?;
            let reported = async {
                let stored = views
                    .scan(NOTABLE_ATTEMPTS)?
                    .filter(ident("launch_id").eq(lit(launch_id)).and(cases.clone()))?;
                let rows = batch::by_case(&self.rows(stored.build()?).await?)?;
                let key = |row| {
                    (batch::text(&rows, "environment").value(row), batch::text(&rows, "case_id").value(row))
                };
                let runs = rows["run_attempt"].as_primitive::<Int32Type>().values();
                let mut last: HashMap<_, _> =
                    failures.iter().map(|(job, case)| ((job.as_str(), case.as_str()), 0)).collect();
                for (row, &run) in runs.iter().enumerate() {
                    last.entry(key(row)).and_modify(|last| *last = run.max(*last));
                }
                let rows = batch::retain(&rows, |row| last.get(&key(row)) == Some(&runs[row]))?;
                batch::padded(&rows, &schema::stored(&ATTEMPTS), |_| true)
            };
            Ok(self.judge(&views, launch_id, None, reported).await?.0)
        })
        .await
    }
}
