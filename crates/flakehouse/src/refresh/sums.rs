//! Sums by launch, for work that sees some cases at a time.

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef};

use crate::scan::LaunchIndex;
use crate::{Result, batch};

/// Adds up rows of a launch's id, its environment, and then whole numbers.
pub(super) struct Sums<'a> {
    schema: SchemaRef,
    launches: &'a LaunchIndex,
    /// By column and launch.
    totals: Vec<Vec<Option<i64>>>,
}

impl<'a> Sums<'a> {
    pub(super) fn new(schema: &SchemaRef, launches: &'a LaunchIndex) -> Self {
        Self {
            schema: schema.clone(),
            launches,
            totals: vec![vec![None; launches.len()]; schema.fields().len() - 2],
        }
    }

    /// The rows may have the number of their `launch` in place of its id and environment.
    pub(super) fn add(&mut self, rows: &RecordBatch) {
        let launches: Vec<_> = match rows.column_by_name("launch") {
            Some(numbers) => numbers
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .map(|&launch| launch.try_into().ok())
                .collect(),
            None => self.launches.numbers(rows).iter().collect(),
        };
        for (totals, field) in self.totals.iter_mut().zip(&self.schema.fields()[2..]) {
            for (launch, number) in
                launches.iter().zip(rows[field.name().as_str()].as_primitive::<Int64Type>())
            {
                if let Some((launch, number)) = launch.zip(number) {
                    *totals[launch as usize].get_or_insert(0) += number;
                }
            }
        }
    }

    pub(super) fn finish(self) -> Result<RecordBatch> {
        let mut rows = self.launches.rows.clone();
        for (field, totals) in self.schema.fields()[2..].iter().zip(&self.totals) {
            rows = batch::with(&rows, field.name(), Int64Array::from(totals.clone()))?;
        }
        batch::retain(&batch::conform(&rows, &self.schema)?, |launch| self.totals[0][launch].is_some())
    }
}
