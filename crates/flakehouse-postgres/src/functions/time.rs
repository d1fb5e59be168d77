//! `timezone`, `to_char`, `to_date` and `to_timestamp`.

use arrow::array::Array;
use arrow::datatypes::{DataType, TimeUnit};
use chrono::{DateTime, NaiveDateTime};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, exec_err, plan_err};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF};

use super::define::{by_column, by_row, text};
use super::{numbers, pattern, zones};
use crate::session::Zone;

const LOCAL: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

fn instant(zone: Zone) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(zone.for_arrow()))
}

pub(super) fn all(zone: Zone) -> Vec<ScalarUDF> {
    vec![
        at_time_zone(zone),
        by_row("pg_to_char", 2..=2, DataType::Utf8, move |values| match text(values, 1)? {
            Some(pattern) if !values[0].is_null() => to_char(&values[0], pattern, zone).map(Some),
            _ => Ok(None),
        }),
        by_row("pg_to_date", 2..=2, DataType::Date32, |values| {
            Ok(read(values)?.map(|(local, _)| {
                ScalarValue::Date32(
                    Some((local.date() - DateTime::UNIX_EPOCH.date_naive()).num_days() as i32),
                )
            }))
        }),
        // DataFusion's would count from 1970 on the session's clocks.
        by_row("pg_from_epoch", 1..=1, instant(zone), move |values| {
            if !values[0].data_type().is_numeric() {
                return values[0].cast_to(&instant(zone)).map(Some);
            }
            let ScalarValue::Float64(seconds) = values[0].cast_to(&DataType::Float64)? else {
                return Ok(None);
            };
            let micros = seconds.map(|seconds| (seconds * 1e6).round() as i64);
            Ok(Some(ScalarValue::TimestampMicrosecond(micros, Some(zone.for_arrow()))))
        }),
        by_row("pg_to_timestamp", 2..=2, instant(zone), move |values| {
            let utc = read(values)?.and_then(|(local, named)| named.unwrap_or(zone).to_utc(local));
            let micros = utc.map(|utc| utc.and_utc().timestamp_micros());
            Ok(Some(ScalarValue::TimestampMicrosecond(micros, Some(zone.for_arrow()))))
        }),
    ]
}

fn read(values: &[ScalarValue]) -> Result<Option<(NaiveDateTime, Option<Zone>)>> {
    text(values, 0)?.zip(text(values, 1)?).map(|(text, pattern)| pattern::read(text, pattern)).transpose()
}

fn to_char(value: &ScalarValue, pattern: &str, zone: Zone) -> Result<String> {
    let kind = value.data_type();
    if kind.is_numeric() {
        let digits = match value {
            ScalarValue::Float32(_) | ScalarValue::Float64(_) => value.to_string(),
            _ => value.cast_to(&DataType::Utf8)?.to_string(),
        };
        return numbers::write(&digits, pattern);
    }
    let micros = match kind {
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => value.cast_to(&LOCAL)?,
        _ => return exec_err!("to_char takes a timestamp, a date or a number here, and not {kind}"),
    };
    let ScalarValue::TimestampMicrosecond(micros, _) = micros else {
        return exec_err!("{value} is not a time");
    };
    let time = micros.and_then(DateTime::from_timestamp_micros).map(|time| time.naive_utc());
    let moment = time.and_then(|time| match kind {
        DataType::Timestamp(_, None) => Some((time, None)),
        DataType::Timestamp(..) => Some((zone.to_local(time)?, Some((zone, time)))),
        _ => Some((time, Some((zone, zone.to_utc(time)?)))),
    });
    let (local, place) = moment.ok_or_else(|| exec_datafusion_err!("{value} is out of range"))?;
    pattern::write(local, place, pattern)
}

/// `AT TIME ZONE` turns an instant into the time on that zone's clocks, and such a time into an instant.
fn at_time_zone(session: Zone) -> ScalarUDF {
    let returns = move |kinds: &[DataType]| match &kinds[1] {
        DataType::Timestamp(_, None) => Ok(instant(session)),
        kind if kind.is_string()
            || matches!(kind, DataType::Timestamp(..) | DataType::Date32 | DataType::Null) =>
        {
            Ok(LOCAL)
        }
        other => plan_err!("AT TIME ZONE takes a timestamp, and not {other}"),
    };
    by_column("timezone", 2..=2, returns, move |call| {
        let ColumnarValue::Scalar(name) = &call.args[0] else {
            return exec_err!("AT TIME ZONE takes one zone for all rows here");
        };
        let name = name.try_as_str().flatten().unwrap_or_default();
        let zone = Zone::parse(name).ok_or_else(|| {
            exec_datafusion_err!("there is no time zone \"{name}\"; name one such as Europe/Paris")
        })?;
        let times = call.args[1].to_array(call.number_rows)?;
        match times.data_type() {
            DataType::Timestamp(_, None) => {
                zones::shift(&times, |local| zone.to_utc(local), call.return_type())
            }
            DataType::Date32 => zones::shift(&times, |day| zone.to_local(session.to_utc(day)?), &LOCAL),
            _ => {
                let instants = ColumnarValue::Array(times).cast_to(&instant(session), None)?;
                zones::shift(&instants.into_array(call.number_rows)?, |utc| zone.to_local(utc), &LOCAL)
            }
        }
    })
}
