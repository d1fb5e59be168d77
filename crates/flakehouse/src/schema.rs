//! The columns of what cannot be rebuilt: attempts and logs. Every other table takes its from its SQL.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType::{self, Boolean, Int32, Int64, Utf8, Utf8View as Text};
use arrow::datatypes::{Field, Schema, SchemaRef, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::prelude::{Expr, lit};
use md5::{Digest, Md5};

/// The id of a case. In SQL: `left(md5(suite || chr(31) || name), 16)`.
///
/// ```
/// assert_eq!(flakehouse::case_id("cart", "adds an item").len(), 16);
/// ```
pub fn case_id(suite: &str, name: &str) -> String {
    hex::encode(&Md5::new().chain_update(suite).chain_update([31]).chain_update(name).finalize()[..8])
}

/// A test that seems to have run for over twelve days was timed in the wrong unit.
pub(crate) const MAX_DURATION_MS: i64 = (1 << 30) - 2;

pub(crate) fn time() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// A [`time`] as a literal.
pub(crate) fn moment(micros: i64) -> Expr {
    lit(ScalarValue::TimestampMicrosecond(Some(micros), Some("UTC".into())))
}

/// Builds a schema from space-separated names of one type. A trailing `!` forbids nulls.
pub(crate) fn columns(groups: &[(&str, DataType)]) -> SchemaRef {
    let fields = groups.iter().flat_map(|(names, kind)| {
        names
            .split(' ')
            .map(|name| Field::new(name.trim_end_matches('!'), kind.clone(), !name.ends_with('!')))
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The columns of a plan as a table holds them: all text is of one type, and any value may be null. As Delta
/// needs, whole numbers have a sign, and times are in microseconds.
pub(crate) fn stored(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| match field.data_type() {
        kind if kind.is_string() || kind.is_null() => Field::new(field.name(), Text, true),
        kind if kind.is_unsigned_integer() => Field::new(field.name(), Int64, true),
        DataType::Timestamp(_, zone) => {
            Field::new(field.name(), DataType::Timestamp(TimeUnit::Microsecond, zone.clone()), true)
        }
        kind => Field::new(field.name(), kind.clone(), true),
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The type of `labels`, with the names that Parquet gives a map's parts.
pub(crate) fn labels() -> DataType {
    let (key, value) = (Field::new("key", Utf8, false), Field::new("value", Utf8, true));
    Field::new_map("labels", "key_value", key, value, false, true).data_type().clone()
}

/// The columns of attempts that a file may leave out.
pub(crate) const OPTIONAL: [&str; 6] = ["labels", "job_id", "position", "started_at", "worker", "output"];

/// A file under `results/`.
pub(crate) static ATTEMPTS: LazyLock<SchemaRef> = LazyLock::new(|| {
    columns(&[
        ("case_id! suite! name! launch_id!", Text),
        ("launch_time!", time()),
        ("environment! commit_sha branch source! url", Text),
        ("run_attempt! attempt!", Int32),
        ("status!", Text),
        ("duration_ms", Int64),
        ("message file", Text),
        ("labels", labels()),
        ("job_id", Text),
        ("position", Int32),
        ("started_at", time()),
        ("worker output", Text),
    ])
});

/// The columns of attempts of which a launch has one value.
pub(crate) const OF_LAUNCH: [&str; 3] = ["launch_time", "commit_sha", "branch"];

/// A table under `state/` that records what people did or were told, or what has expired.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Log {
    CaseAliases,
    Defects,
    /// Defects that one replay found in the past and a later one did not. Their ids stay taken.
    WithdrawnDefects,
    DefectEvents,
    Experiments,
    OwnerRules,
    Triage,
    RetiredUploads,
    // What the figures of a period need of attempts that have expired.
    ExpiredFailures,
    ExpiredLaunches,
    ExpiredSamples,
    ExpiredClaims,
}

impl Log {
    pub(crate) const PUBLIC: [Self; 6] = [
        Self::CaseAliases,
        Self::Defects,
        Self::DefectEvents,
        Self::Experiments,
        Self::OwnerRules,
        Self::Triage,
    ];

    /// Each with the file in `sql/expiry/` that gives its rows. Only built-in SQL reads them.
    pub(crate) const EXPIRED: [(Self, &str); 4] = [
        (Self::ExpiredFailures, "failures_to_keep"),
        (Self::ExpiredLaunches, "launches_to_keep"),
        (Self::ExpiredSamples, "samples_to_keep"),
        (Self::ExpiredClaims, "claims_to_keep"),
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::CaseAliases => "case_aliases",
            Self::Defects => "defects",
            Self::WithdrawnDefects => "withdrawn_defects",
            Self::DefectEvents => "defect_events",
            Self::Experiments => "experiments",
            Self::OwnerRules => "owner_rules",
            Self::Triage => "triage",
            Self::RetiredUploads => "retired_uploads",
            Self::ExpiredFailures => "expired_failures",
            Self::ExpiredLaunches => "expired_launches",
            Self::ExpiredSamples => "expired_samples",
            Self::ExpiredClaims => "expired_claims",
        }
    }

    pub(crate) fn schema(self) -> SchemaRef {
        match self {
            Self::CaseAliases => {
                columns(&[("old_case_id! old_suite! old_name! case_id! suite! name!", Text)])
            }
            Self::Defects | Self::WithdrawnDefects => columns(&[
                ("defect_id case_id suite name title severity category status", Text),
                ("opened_at", time()),
                ("opened_launch_id", Text),
                ("closed_at", time()),
                ("closed_launch_id close_reason", Text),
                ("last_launch_at", time()),
            ]),
            Self::DefectEvents => columns(&[
                ("event_id", Text),
                ("sequence", Int64),
                ("event defect_id case_id suite name launch_id reason origin", Text),
                ("occurred_at recorded_at", time()),
            ]),
            Self::Experiments => columns(&[
                ("record_id", Text),
                ("sequence", Int64),
                ("case_id role other_case_id other_suite other_name finding command", Text),
            ]),
            Self::OwnerRules => columns(&[
                ("line", Int64),
                ("section pattern owner", Text),
                ("excludes", Boolean),
                ("regex segment", Text),
            ]),
            Self::Triage => columns(&[
                ("record_id", Text),
                ("sequence", Int64),
                ("recorded_at", time()),
                ("author action case_id suite name defect_id note detail launch_id", Text),
                ("launch_time", time()),
                ("environment", Text),
            ]),
            Self::RetiredUploads => columns(&[("key", Text), ("taken", Int64)]),
            Self::ExpiredFailures => columns(&[
                ("case_id launch_id environment blame", Text),
                ("failed_job rescued", Boolean),
                ("reruns retries retry_ms rerun_ms", Int64),
            ]),
            Self::ExpiredLaunches => {
                columns(&[("launch_id environment branch", Text), ("launch_time", time())])
            }
            Self::ExpiredSamples => columns(&[("case_id launch_id environment", Text)]),
            Self::ExpiredClaims => columns(&[
                ("record_id failed_launch_id", Text),
                ("proven_at failed_at relapsed_at", time()),
                ("is_soon_back", Boolean),
            ]),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_case_id_is_the_documented_hash() {
        // printf 'a\037b' | md5sum
        assert_eq!(super::case_id("a", "b"), "dde141cc50d6118a");
    }
}
