//! A local file that `sql --table` shows as a table.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, StringViewArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::{DataType, Date32Type, Field, Schema};
use arrow::json::ReaderBuilder;
use arrow::json::reader::infer_json_schema_from_iterator;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::prelude::{ParquetReadOptions, SessionContext};
use flakehouse_reports::table::{Plain, Values};
use indexmap::IndexMap;
use reqwest::Url;
use serde_json::Value;

use crate::app::App;

/// Columns that join ours, where `7` and `3.10` are names.
const TEXT_COLUMNS: [&str; 9] =
    ["project", "case_id", "suite", "name", "launch_id", "environment", "commit_sha", "branch", "defect_id"];

#[derive(Clone)]
pub(crate) struct OwnTable {
    /// In lower case, as SQL reads a name that has no quotes.
    pub(crate) name: String,
    path: PathBuf,
}

impl OwnTable {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        match text.split_once('=').map(|(name, path)| (name.trim(), path)) {
            Some((name, path)) if !name.is_empty() && !path.is_empty() => {
                Ok(Self { name: name.to_ascii_lowercase(), path: path.into() })
            }
            _ => Err("expected NAME=FILE, such as owners=owners.csv"),
        }
    }

    /// Parquet is read as a query needs it, and any other table at once.
    pub(crate) async fn open(&self, app: &App) -> Result<Arc<dyn TableProvider>> {
        let file = self.path.display().to_string();
        if self.path.is_dir() {
            return parquet(&self.path, ".parquet").await.context(file);
        }
        let mut content = File::open(&self.path).context(file.clone())?;
        let mut magic = Vec::new();
        (&content).take(4).read_to_end(&mut magic).context(file.clone())?;
        if magic == b"PAR1" {
            ensure!(content.rewind().is_ok(), "{file}: Parquet must be a file, and not a pipe");
            return parquet(&self.path, "").await.context(file);
        }
        let rows = match Plain::read(&file, magic.chain(content), is_text)? {
            Plain::Objects(objects) => from_objects(objects).context(file)?,
            Plain::Columns { columns, notes } => {
                notes.iter().for_each(|note| app.note("note", &format!("{file}: {note}")));
                let columns = columns.into_iter().map(|(name, values)| (name, array(values), true));
                RecordBatch::try_from_iter_with_nullable(columns)?
            }
        };
        Ok(Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?))
    }
}

/// Without this, a query on `context` passes over the Parquet files in a table's subfolders.
pub(crate) fn read_subfolders(context: &SessionContext) {
    let state = context.state_ref();
    state.write().config_mut().options_mut().execution.listing_table_ignore_subdirectory = false;
}

fn is_text(column: &str) -> bool {
    TEXT_COLUMNS.iter().any(|ours| ours.eq_ignore_ascii_case(column))
}

async fn parquet(path: &Path, ending: &str) -> Result<Arc<dyn TableProvider>> {
    // In a URL, `*` and `[` are no patterns.
    let path = path.canonicalize()?;
    let url = if path.is_dir() { Url::from_directory_path(&path) } else { Url::from_file_path(&path) };
    let url = url.map_err(|()| anyhow!("this path cannot be read"))?;
    let options = ParquetReadOptions::new().file_extension(ending);
    let context = SessionContext::new();
    read_subfolders(&context);
    let rows = context.read_parquet(url.as_str(), options).await;
    let rows = rows.map_err(|error| anyhow!("not readable as Parquet: {}", error.find_root().message()))?;
    ensure!(!rows.schema().fields().is_empty(), "there is no Parquet file in it");
    Ok(rows.into_view())
}

fn array(values: Values) -> ArrayRef {
    match values {
        Values::Text(cells) => Arc::new(StringViewArray::from_iter(cells)),
        Values::Integers(cells) => Arc::new(Int64Array::from(cells)),
        Values::Floats(cells) => Arc::new(Float64Array::from(cells)),
        Values::Booleans(cells) => Arc::new(BooleanArray::from(cells)),
        Values::Dates(cells) => Arc::new(Date32Array::from_iter(
            cells.into_iter().map(|day| day.map(Date32Type::from_naive_date)),
        )),
        Values::Times(cells) => {
            let micros = cells.into_iter().map(|time| time.map(|time| time.timestamp_micros()));
            Arc::new(TimestampMicrosecondArray::from_iter(micros).with_timezone("UTC"))
        }
    }
}

fn from_objects(objects: Vec<IndexMap<String, Value>>) -> Result<RecordBatch> {
    let keys: indexmap::IndexSet<_> = objects.iter().flat_map(IndexMap::keys).cloned().collect();
    let objects: Vec<_> = objects.into_iter().map(Value::from_iter).collect();
    let inferred = infer_json_schema_from_iterator(objects.iter().map(Ok))?;
    let typed = |field: &Field| match field.data_type() {
        kind if is_text(field.name()) && !kind.is_nested() => Field::new(field.name(), DataType::Utf8, true),
        _ => field.clone(),
    };
    let fields = keys.iter().map(|key| inferred.field_with_name(key).map(typed));
    let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>, _>>()?));
    let mut decoder = ReaderBuilder::new(schema.clone()).with_coerce_primitive(true).build_decoder()?;
    decoder.serialize(&objects)?;
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema)))
}
