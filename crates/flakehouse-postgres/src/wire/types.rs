//! The Postgres type of each Arrow type. Results and the catalog both take it from here, so they agree.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, IntervalMonthDayNanoArray, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, DurationMicrosecondType, Field, IntervalMonthDayNano, IntervalUnit, TimeUnit,
};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion_postgres::arrow_pg::datatypes::{PG_OID_ALIAS_KEY, into_pg_type};
use datafusion_postgres::pgwire::api::Type;

const DAY_MICROS: i64 = 86_400_000_000;

/// The types whose names in SQL are not those of the catalog. The first name is the one shown.
const NAMES: [(Type, &[&str]); 15] = [
    (Type::BOOL, &["boolean"]),
    (Type::INT2, &["smallint"]),
    (Type::INT4, &["integer", "int"]),
    (Type::INT8, &["bigint"]),
    (Type::FLOAT4, &["real"]),
    (Type::FLOAT8, &["double precision", "double", "float"]),
    (Type::NUMERIC, &["numeric", "decimal"]),
    (Type::VARCHAR, &["character varying"]),
    (Type::BPCHAR, &["character", "char"]),
    (Type::CHAR, &["\"char\""]),
    (Type::VARBIT, &["bit varying"]),
    (Type::TIME, &["time without time zone"]),
    (Type::TIMETZ, &["time with time zone"]),
    (Type::TIMESTAMP, &["timestamp without time zone"]),
    (Type::TIMESTAMPTZ, &["timestamp with time zone"]),
];

/// Postgres's own types have ids below 10,000.
static TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| (1..10_000).filter_map(Type::from_oid).collect());

fn by_catalog_name(name: &str) -> Option<Type> {
    TYPES.iter().find(|kind| kind.name() == name).cloned()
}

/// Such as `double precision` or `text[]`.
pub(crate) fn type_name(kind: &Type) -> String {
    match kind.name().strip_prefix('_').and_then(by_catalog_name) {
        Some(element) => format!("{}[]", type_name(&element)),
        None => {
            NAMES.iter().find(|(known, _)| known == kind).map_or(kind.name(), |(_, names)| names[0]).into()
        }
    }
}

/// The type that SQL would mean by `name`. A length or precision is left out.
pub(crate) fn type_named(name: &str) -> Option<Type> {
    let name = name.trim().to_lowercase();
    if name.ends_with("[]") {
        return by_catalog_name(&format!("_{}", type_named(name.trim_end_matches(['[', ']']))?.name()));
    }
    let name = match name.split_once('(').zip(name.split_once(')')) {
        Some(((before, _), (_, after))) => format!("{}{after}", before.trim_end()),
        None => name,
    };
    let name = name.strip_prefix("pg_catalog.").unwrap_or(&name);
    let found = NAMES.into_iter().find(|(_, names)| names.contains(&name));
    found.map(|(kind, _)| kind).or_else(|| by_catalog_name(name.trim_matches('"')))
}

/// In bytes, or -1 if it varies.
pub(crate) fn type_size(kind: &Type) -> i16 {
    match *kind {
        Type::BOOL => 1,
        Type::INT2 => 2,
        Type::INT4 | Type::OID | Type::FLOAT4 | Type::DATE => 4,
        Type::INT8 | Type::FLOAT8 | Type::TIME | Type::TIMESTAMP | Type::TIMESTAMPTZ => 8,
        Type::INTERVAL => 16,
        _ => -1,
    }
}

pub(crate) fn wire_type(field: &Field) -> Type {
    match field.data_type() {
        DataType::Int32 if field.metadata().get(PG_OID_ALIAS_KEY).is_some_and(|kind| kind == "oid") => {
            Type::OID
        }
        other => sent_as(other).and_then(|sent| into_pg_type(&sent).ok()).unwrap_or(Type::TEXT),
    }
}

/// The one Arrow type that stands for this kind on the wire. What has none, such as a map, is sent as JSON text.
pub(crate) fn sent_as(kind: &DataType) -> Option<DataType> {
    use DataType::*;
    let flat = |field: &Field| sent_as(field.data_type()).filter(|kind| !kind.is_nested());
    Some(match kind {
        Boolean | Int16 | Int32 | Int64 | Float32 | Float64 | Date32 | Utf8 | Utf8View | LargeUtf8 => {
            kind.clone()
        }
        Null => Utf8,
        Int8 | UInt8 => Int16,
        UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Float16 => Float32,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Decimal128(38, (*scale).clamp(0, 38))
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Date64 => Date32,
        Time32(_) | Time64(_) => Time64(TimeUnit::Microsecond),
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        Duration(_) | Interval(_) => Interval(IntervalUnit::MonthDayNano),
        Dictionary(_, values) => sent_as(values)?,
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            DataType::new_list(flat(item)?, true)
        }
        Struct(fields) => {
            let fields = fields.iter().map(|field| Some(Field::new(field.name(), flat(field)?, true)));
            Struct(fields.collect::<Option<Vec<_>>>()?.into())
        }
        _ => return None,
    })
}

/// The column in the type that [`sent_as`] gives.
pub(crate) fn sendable(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    match sent_as(column.data_type()) {
        // Postgres gives the time between two timestamps in days and hours.
        _ if matches!(column.data_type(), DataType::Duration(_)) => {
            let micros = cast_with_options(column, &DataType::Duration(TimeUnit::Microsecond), &exactly)?;
            let split =
                |time| IntervalMonthDayNano::new(0, (time / DAY_MICROS) as i32, time % DAY_MICROS * 1000);
            let intervals: IntervalMonthDayNanoArray =
                micros.as_primitive::<DurationMicrosecondType>().unary(split);
            Ok(Arc::new(intervals))
        }
        Some(kind) => cast_with_options(column, &kind, &exactly),
        None => {
            let field = Arc::new(Field::new("", column.data_type().clone(), true));
            let options = EncoderOptions::default().with_explicit_nulls(true);
            let mut encoder = make_encoder(&field, column, &options)?;
            let texts = (0..column.len()).map(|row| {
                let mut json = Vec::new();
                column.is_valid(row).then(|| {
                    encoder.encode(row, &mut json);
                    String::from_utf8_lossy(&json).into_owned()
                })
            });
            Ok(Arc::new(texts.collect::<StringArray>()))
        }
    }
}
