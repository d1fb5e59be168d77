//! The actions of a Delta log, as the lines of a version and as the rows of a checkpoint.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::{max, max_string_view, min, min_string_view};
use arrow::datatypes::DataType::{Boolean, Int32, Int64, List, Struct, Utf8};
use arrow::datatypes::{Field, SchemaRef, TimestampMicrosecondType};
use chrono::{DateTime, SecondsFormat, Utc};
use object_store::path::Path;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use percent_encoding::{AsciiSet, utf8_percent_encode};
use serde_json::{Value, json};

use super::schema::PROJECT;
use crate::schema::{columns, labels};
use crate::store::{ParquetFile, Part, layout};

/// No other engine knows this feature, so each refuses to write or to vacuum, and names it.
const READ_ONLY: &str = "readOnlyExceptForFlakehouse";

const ESCAPED: &AsciiSet = &layout::ESCAPED.remove(b'/').remove(b'=');

/// The actions that say what a table is.
pub(super) const HEADER: usize = 2;

/// Makes the actions of one version.
pub(super) struct Writer<'a> {
    /// The table's folder.
    pub(super) root: &'a Path,
    pub(super) project: &'a str,
    pub(super) now: DateTime<Utc>,
}

impl Writer<'_> {
    pub(super) fn header(&self, id: &str, schema: &str) -> [Value; HEADER] {
        let protocol = json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": [READ_ONLY]});
        // For an engine that vacuums without a look at the protocol: it would take uploads that wait for a refresh.
        let configuration = json!({"delta.deletedFileRetentionDuration": "interval 10000 days"});
        let metadata = json!({
            "id": id, "format": {"provider": "parquet", "options": {}}, "schemaString": schema,
            "partitionColumns": [PROJECT], "configuration": configuration,
        });
        [json!({"protocol": protocol}), json!({"metaData": metadata})]
    }

    pub(super) fn add(&self, part: &Part) -> Value {
        let mut add = json!({
            "path": relative(self.root, part.path.as_ref()), "partitionValues": {PROJECT: self.project},
            "size": part.bytes, "modificationTime": self.now.timestamp_millis(), "dataChange": true,
        });
        if let Some(statistics) = &part.statistics {
            add["stats"] = statistics.as_str().into();
        }
        json!({"add": add})
    }

    pub(super) fn remove(&self, path: &str) -> Value {
        let (path, time) = (relative(self.root, path), self.now.timestamp_millis());
        json!({"remove": {"path": path, "deletionTimestamp": time, "dataChange": true}})
    }

    pub(super) fn text(&self, actions: Vec<Value>) -> String {
        let info = json!({"timestamp": self.now.timestamp_millis(), "operation": "WRITE", "engineInfo": "Flakehouse"});
        [json!({"commitInfo": info})].into_iter().chain(actions).map(|action| format!("{action}\n")).collect()
    }
}

/// Readers find no file outside the table's folder, and a store may be moved.
pub(super) fn relative(root: &Path, path: &str) -> String {
    utf8_percent_encode(path.strip_prefix(&format!("{root}/")).unwrap_or(path), ESCAPED).to_string()
}

/// The file's count of rows, and its bounds of `case_id` and `launch_time`. Spark and Trino use no bounds
/// without a count of nulls.
pub(super) fn statistics(file: &ParquetFile) -> String {
    let footer = file.metadata.metadata();
    let bounds = |name| {
        let column =
            StatisticsConverter::try_new(name, file.schema(), footer.file_metadata().schema_descr()).ok()?;
        let (least, greatest) = (
            column.row_group_mins(footer.row_groups()).ok()?,
            column.row_group_maxes(footer.row_groups()).ok()?,
        );
        if least.null_count() + greatest.null_count() > 0 {
            return None;
        }
        let nulls: Option<u64> = column.row_group_null_counts(footer.row_groups()).ok()?.iter().sum();
        if let Some((least, greatest)) = least.as_string_view_opt().zip(greatest.as_string_view_opt()) {
            return Some(([min_string_view(least)?, max_string_view(greatest)?].map(String::from), nulls?));
        }
        let [least, greatest] =
            [&least, &greatest].map(|times| times.as_primitive_opt::<TimestampMicrosecondType>());
        // Delta has whole milliseconds.
        let text = |micros| {
            Some(DateTime::from_timestamp_micros(micros)?.to_rfc3339_opts(SecondsFormat::Millis, true))
        };
        Some(([text(min(least?)?)?, text(max(greatest?)?.checked_add(999)?)?], nulls?))
    };
    let mut found = json!({"numRecords": file.rows(), "minValues": {}, "maxValues": {}, "nullCount": {}});
    for name in ["case_id", "launch_time"] {
        if let Some(([least, greatest], nulls)) = bounds(name) {
            found["nullCount"][name] = nulls.into();
            (found["minValues"][name], found["maxValues"][name]) = (least.into(), greatest.into());
        }
    }
    found.to_string()
}

/// The columns of a checkpoint. It has no tombstones, which only a `VACUUM` would read.
pub(super) fn checkpoint_columns() -> SchemaRef {
    let record = |fields: &[_]| Struct(columns(fields).fields().clone());
    let names = List(Arc::new(Field::new("element", Utf8, true)));
    let add = [
        ("path", Utf8),
        ("partitionValues", labels()),
        ("size modificationTime", Int64),
        ("dataChange", Boolean),
        ("stats", Utf8),
    ];
    let metadata = [
        ("id", Utf8),
        ("format", record(&[("provider", Utf8), ("options", labels())])),
        ("schemaString", Utf8),
        ("partitionColumns", names.clone()),
        ("configuration", labels()),
    ];
    columns(&[
        ("add", record(&add)),
        ("remove", record(&[("path", Utf8), ("deletionTimestamp", Int64), ("dataChange", Boolean)])),
        ("metaData", record(&metadata)),
        ("protocol", record(&[("minReaderVersion minWriterVersion", Int32), ("writerFeatures", names)])),
    ])
}
