//! What `SET` may change. A value is taken only if it is honoured, or can change no answer.

use flakehouse::serving::screen;
use std::collections::BTreeMap;
use std::time::Duration;

use super::Zone;
use crate::error::{Problem, State};

/// The release whose catalog and protocol the port follows.
pub(crate) const VERSION: &str = concat!("16.6 (Flakehouse ", env!("CARGO_PKG_VERSION"), ")");

const VALUE_BYTES: usize = 1000;

#[derive(Clone, Copy)]
enum Rule {
    Fixed,
    /// It has its default whichever of these is asked for.
    Only(&'static [&'static str]),
    OneOf(&'static [&'static str]),
    /// It steers something that the server does not have, such as locks or Postgres's planner.
    Harmless,
    /// The function gives the value's usual spelling, and the text says what it takes.
    Read(fn(&str) -> Option<String>, &'static str),
}

use Rule::{Fixed, Harmless, OneOf, Only, Read};

const ON: Rule = Only(&["on", "true", "yes", "1"]);
const OFF: Rule = Only(&["off", "false", "no", "0"]);
/// Asking to write does no harm, since each write is refused.
const READ_ONLY: Rule = Only(&["on", "true", "yes", "1", "off", "false", "no", "0"]);
const ISOLATION: Rule = OneOf(&["read uncommitted", "read committed", "repeatable read", "serializable"]);

const SETTINGS: &[(&str, &str, Rule)] = &[
    ("application_name", "", Harmless),
    ("array_nulls", "on", ON),
    ("bytea_output", "hex", Only(&["hex"])),
    ("check_function_bodies", "on", Harmless),
    // SQL_ASCII asks for no conversion.
    ("client_encoding", "UTF8", Only(&["UTF8", "UTF-8", "UNICODE", "SQL_ASCII"])),
    ("client_min_messages", "notice", Harmless),
    ("cursor_tuple_fraction", "0.1", Harmless),
    ("DateStyle", "ISO, MDY", Read(date_style, "ISO")),
    ("default_table_access_method", "heap", Harmless),
    ("default_tablespace", "", Harmless),
    ("default_transaction_deferrable", "off", Harmless),
    ("default_transaction_isolation", "read committed", ISOLATION),
    ("default_transaction_read_only", "on", READ_ONLY),
    ("enable_hashjoin", "on", Harmless),
    ("enable_indexscan", "on", Harmless),
    ("enable_mergejoin", "on", Harmless),
    ("enable_nestloop", "on", Harmless),
    ("enable_seqscan", "on", Harmless),
    ("escape_string_warning", "on", Harmless),
    ("extra_float_digits", "1", OneOf(&["1", "2", "3"])),
    ("geqo", "on", Harmless),
    ("idle_in_transaction_session_timeout", "0", Harmless),
    ("in_hot_standby", "off", Fixed),
    ("integer_datetimes", "on", Fixed),
    ("IntervalStyle", "postgres", OneOf(&["postgres", "iso_8601"])),
    ("is_superuser", "off", Fixed),
    ("jit", "off", Harmless),
    ("lc_collate", "C", Fixed),
    ("lc_ctype", "C.UTF-8", Fixed),
    ("lc_messages", "C", Harmless),
    ("lc_monetary", "C", Harmless),
    ("lc_numeric", "C", Only(&["C", "POSIX"])),
    ("lc_time", "C", Only(&["C", "POSIX"])),
    ("lock_timeout", "0", Harmless),
    ("max_identifier_length", "63", Fixed),
    ("max_index_keys", "32", Fixed),
    ("max_parallel_workers_per_gather", "2", Harmless),
    ("role", "none", Only(&["none"])),
    ("row_security", "on", Harmless),
    ("search_path", "public", Read(|path| Some(path.into()), "a list of schemas")),
    ("server_encoding", "UTF8", Fixed),
    ("server_version", VERSION, Fixed),
    ("server_version_num", "160006", Fixed),
    ("session_authorization", "", Fixed),
    ("standard_conforming_strings", "on", ON),
    ("statement_timeout", "0", Read(timeout, "a time such as 500ms or 30s")),
    ("synchronize_seqscans", "on", Harmless),
    ("synchronous_commit", "on", Harmless),
    ("TimeZone", "UTC", Read(time_zone, "a name such as Europe/Paris, or hours east of UTC")),
    ("transaction_deferrable", "off", Harmless),
    ("transaction_isolation", "read committed", ISOLATION),
    ("transaction_read_only", "on", READ_ONLY),
    ("transform_null_equals", "off", OFF),
    ("work_mem", "4MB", Harmless),
    ("xmloption", "content", Harmless),
];

/// The client is told of these at the start, and whenever they change.
const REPORTED: &str = "application_name client_encoding DateStyle default_transaction_read_only in_hot_standby \
    integer_datetimes IntervalStyle is_superuser search_path server_encoding server_version session_authorization \
    standard_conforming_strings TimeZone";

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) database: String,
    pub(crate) process: i32,
    values: BTreeMap<&'static str, String>,
}

fn find(name: &str) -> Result<(&'static str, &'static str, Rule), Problem> {
    let found = SETTINGS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name));
    found.copied().ok_or_else(|| State::NoSetting.because(format!("there is no setting \"{name}\"")))
}

impl Settings {
    pub(crate) fn new(user: &str, database: &str, process: i32) -> Self {
        // Postgres cuts names short too.
        let short = |name: &str| name[..name.floor_char_boundary(63)].to_owned();
        let mut values: BTreeMap<_, _> =
            SETTINGS.iter().map(|&(name, value, _)| (name, value.into())).collect();
        values.insert("session_authorization", short(user));
        Self { database: short(database), process, values }
    }

    /// The setting's own spelling of its name, and its value.
    pub(crate) fn get(&self, name: &str) -> Result<(&'static str, &str), Problem> {
        let (name, ..) = find(name)?;
        Ok((name, &self.values[name]))
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<(), Problem> {
        // A name with a dot is one of the engine's own settings, which include its limits.
        if name.contains('.') {
            return Err(screen::read_only().into());
        }
        let (name, default, rule) = find(name)?;
        if value.len() > VALUE_BYTES {
            return Err(State::Limit.because(format!("a setting has at most {VALUE_BYTES} bytes")));
        }
        let among =
            |known: &[&'static str]| known.iter().copied().find(|one| one.eq_ignore_ascii_case(value));
        let (taken, takes) = match rule {
            _ if self.values[name] == value => return Ok(()),
            Fixed => return Err(State::FixedSetting.because(format!("{name} cannot be changed"))),
            Only(known) => (among(known).map(|_| default.into()), default.into()),
            OneOf(known) => (among(known).map(String::from), known.join(" or ")),
            Harmless => (Some(value.into()), String::new()),
            Read(read, takes) => (read(value), takes.into()),
        };
        let refused =
            || State::InvalidValue.because(format!("{name} cannot be \"{value}\" here; it takes {takes}"));
        self.values.insert(name, taken.ok_or_else(refused)?);
        Ok(())
    }

    /// Each setting's name, value and default.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&'static str, &str, &'static str)> {
        SETTINGS.iter().map(|&(name, default, _)| (name, self.values[name].as_str(), default))
    }

    pub(crate) fn reported(&self) -> impl Iterator<Item = (&'static str, &str)> {
        REPORTED.split(' ').map(|name| (name, self.values[name].as_str()))
    }

    pub(crate) fn user(&self) -> &str {
        &self.values["session_authorization"]
    }

    pub(crate) fn zone(&self) -> Zone {
        Zone::parse(&self.values["TimeZone"]).unwrap_or(Zone::UTC)
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        milliseconds(&self.values["statement_timeout"]).filter(|&time| time > 0).map(Duration::from_millis)
    }

    pub(crate) fn has_iso_intervals(&self) -> bool {
        self.values["IntervalStyle"] == "iso_8601"
    }

    /// Whether all the queries of the transaction must see one state of the store.
    pub(crate) fn is_repeatable(&self) -> bool {
        matches!(self.values["transaction_isolation"].as_str(), "repeatable read" | "serializable")
    }

    /// The schemas of `search_path` that exist.
    pub(crate) fn schemas(&self) -> Vec<&'static str> {
        let known = |name: &str| {
            let is_named =
                |schema: &&str| name.eq_ignore_ascii_case(schema) || name == format!("\"{schema}\"");
            ["public", "pg_catalog", "information_schema"].into_iter().find(is_named)
        };
        self.values["search_path"].split(',').map(str::trim).filter_map(known).collect()
    }
}

/// The order of day and month changes nothing, since only ISO dates are read.
fn date_style(text: &str) -> Option<String> {
    let mut order = "MDY";
    for word in text.to_uppercase().split([',', ' ']).filter(|word| !matches!(*word, "" | "ISO")) {
        order = ["MDY", "DMY", "YMD"].into_iter().find(|known| *known == word)?;
    }
    Some(format!("ISO, {order}"))
}

fn time_zone(text: &str) -> Option<String> {
    let zone = match text.parse::<f64>() {
        Ok(hours) if hours.is_finite() => Zone::east((hours * 3600.0) as i32),
        _ => Zone::parse(text),
    };
    zone.map(Zone::name)
}

const UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

fn milliseconds(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let each = match &text[number.len()..] {
        "" => 1,
        unit => UNITS.iter().find(|(known, _)| *known == unit)?.1,
    };
    let time = (number.trim().parse::<f64>().ok()? * each as f64).round();
    (0.0..=f64::from(i32::MAX)).contains(&time).then_some(time as u64)
}

fn timeout(text: &str) -> Option<String> {
    let time = milliseconds(text)?;
    let (unit, each) = UNITS.iter().find(|(_, each)| time % each == 0)?;
    Some(if time == 0 { "0".into() } else { format!("{}{unit}", time / each) })
}
