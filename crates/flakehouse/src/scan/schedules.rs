//! Reads from the outcome index in which launches each case has a result, with no row for each run.

use std::sync::Arc;

use arrow::array::{Array, StringViewArray};
use arrow::datatypes::DataType::Utf8View;
use arrow::datatypes::SchemaRef;
use futures::StreamExt;
use md5::{Digest, Md5};

use super::{LaunchIndex, Merge, Outcomes};
use crate::batch;
use crate::schema::columns;
use crate::store::{Batches, ParquetFile, Selection};

/// The columns of `sql/index/case_schedules.sql`.
pub(super) fn schema() -> SchemaRef {
    columns(&[("case_id schedule", Utf8View)])
}

pub(super) fn scan(files: &[ParquetFile], launches: Arc<LaunchIndex>, selection: Selection) -> Batches {
    let stored = Outcomes::stored(&columns(&[("outcome", Utf8View)]));
    let chunks = Merge::new(Outcomes::sources(files, &launches, &stored, &selection.keys)).rows(stored);
    let schedules = chunks.map(move |rows| {
        let (outcomes, mut firsts, mut schedules) = (Outcomes::new(rows?), Vec::new(), Vec::new());
        for rows in outcomes.cases() {
            firsts.push(rows.start as u32);
            let mut bits = vec![0; launches.len().div_ceil(8)];
            for row in rows {
                let has_result = !outcomes.is_kept(row) && outcomes.rows["outcome"].is_valid(row);
                outcomes.launches(row).set_in(&mut bits, has_result);
            }
            schedules.push(hex::encode(Md5::digest(bits)));
        }
        batch::with(&batch::pick(&outcomes.rows, &firsts)?, "schedule", StringViewArray::from(schedules))
    });
    schedules.boxed()
}
