//! A result, and its rows as messages.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{Field, Schema};
use datafusion::error::DataFusionError;
use datafusion_postgres::arrow_pg::encoder::encode_value;
use datafusion_postgres::pgwire::api::Type;
use datafusion_postgres::pgwire::api::results::{DataRowEncoder, FieldFormat, FieldInfo};
use datafusion_postgres::pgwire::error::PgWireResult;
use datafusion_postgres::pgwire::messages::data::DataRow;

use super::{Style, sendable, type_size, wire_type};
use crate::dialect::shown_name;
use crate::error::{Problem, State};

/// The protocol's most.
const COLUMNS: usize = i16::MAX as usize;

/// Text or binary: no code for all text, one for all alike, or one each.
#[derive(Debug, Clone, Default)]
pub(crate) struct Formats(Vec<i16>);

impl Formats {
    pub(crate) fn new(codes: Vec<i16>) -> Self {
        Self(codes)
    }

    pub(crate) fn all(is_binary: bool) -> Self {
        Self(vec![is_binary.into()])
    }

    /// Whether each of `count` values is binary.
    pub(crate) fn of(&self, count: usize) -> Result<Vec<bool>, Problem> {
        match self.0.len() {
            0 | 1 => Ok(vec![self.0 == [1]; count]),
            given if given == count => Ok(self.0.iter().map(|code| *code == 1).collect()),
            given => {
                Err(State::ProtocolViolation.because(format!("{given} formats are given for {count} values")))
            }
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Rows {
    /// Its columns are [`sendable`].
    batch: RecordBatch,
    is_reversed: bool,
}

impl Rows {
    pub(crate) fn new(batch: &RecordBatch) -> Result<Self, DataFusionError> {
        if batch.num_columns() > COLUMNS {
            return datafusion::common::plan_err!("a result has at most {COLUMNS} columns");
        }
        let columns = batch.columns().iter().map(sendable).collect::<Result<Vec<_>, _>>()?;
        let fields = batch.schema_ref().fields().iter().zip(&columns).map(|(field, column)| {
            Field::new(shown_name(field.name()), column.data_type().clone(), true)
                .with_metadata(field.metadata().clone())
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let length = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(Self { batch: RecordBatch::try_new_with_options(schema, columns, &length)?, is_reversed: false })
    }

    pub(crate) fn of_text(columns: Vec<(&str, Vec<&str>)>) -> Result<Self, DataFusionError> {
        let columns =
            columns.into_iter().map(|(name, values)| (name, Arc::new(StringArray::from(values)) as ArrayRef));
        Self::new(&RecordBatch::try_from_iter(columns)?)
    }

    pub(crate) fn batch(&self) -> &RecordBatch {
        &self.batch
    }

    pub(crate) fn len(&self) -> usize {
        self.batch.num_rows()
    }

    pub(crate) fn part(&self, rows: Range<usize>, is_reversed: bool) -> Self {
        Self { batch: self.batch.slice(rows.start, rows.len()), is_reversed }
    }

    pub(super) fn fields(&self, formats: &Formats) -> Result<Vec<FieldInfo>, Problem> {
        let fields = self.batch.schema_ref().fields().iter().zip(formats.of(self.batch.num_columns())?);
        let described = fields.map(|(field, is_binary)| {
            let (kind, format) = (wire_type(field), FieldFormat::from(is_binary.into()));
            let size = type_size(&kind);
            FieldInfo::new(field.name().replace('\0', "\\0"), None, None, kind, format).with_type_size(size)
        });
        Ok(described.collect())
    }

    pub(super) fn messages(
        &self,
        fields: Vec<FieldInfo>,
        style: Style,
    ) -> impl Iterator<Item = PgWireResult<DataRow>> {
        let fields = Arc::new(fields);
        let mut encoder = DataRowEncoder::new(fields.clone());
        (0..self.len()).map(move |row| {
            let row = if self.is_reversed { self.len() - 1 - row } else { row };
            for (index, (column, field)) in self.batch.columns().iter().zip(&*fields).enumerate() {
                if field.format() == FieldFormat::Binary && column.is_valid(row) {
                    encode_value(&mut encoder, column, row, self.batch.schema_ref().field(index), field)?;
                } else {
                    let text = style.text(column, row).map_err(Problem::invalid_sql)?;
                    let options = field.format_options();
                    encoder.encode_field_with_type_and_format(
                        &text,
                        &Type::TEXT,
                        FieldFormat::Text,
                        options,
                    )?;
                }
            }
            Ok(encoder.take_row())
        })
    }
}
