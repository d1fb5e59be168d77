//! The typed parameters of a named query, and the lines that declare them.

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::Utc;
use datafusion::scalar::ScalarValue;
use datafusion::sql::sqlparser::ast;

/// The type of a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ParameterType {
    Text,
    Integer,
    Float,
    Boolean,
    /// RFC 3339, or a date, which means its first moment in UTC.
    Timestamp,
}

impl ParameterType {
    /// The name that a query file uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Boolean => "boolean",
            Self::Timestamp => "timestamp",
        }
    }

    /// The value of this text, or null without one. The error says what was expected.
    pub fn value(self, text: Option<&str>) -> Result<ScalarValue, &'static str> {
        fn parse<T: std::str::FromStr>(
            text: Option<&str>,
            expected: &'static str,
        ) -> Result<Option<T>, &'static str> {
            text.map(str::parse).transpose().map_err(|_| expected)
        }
        Ok(match self {
            Self::Text => ScalarValue::Utf8View(text.map(String::from)),
            Self::Integer => ScalarValue::Int64(parse(text, "a whole number")?),
            Self::Float => ScalarValue::Float64(parse(text, "a number")?),
            Self::Boolean => ScalarValue::Boolean(parse(text, "true or false")?),
            Self::Timestamp => {
                let time = text.map(|text| string_to_datetime(&Utc, text)).transpose();
                let time = time.map_err(|_| "a date or time such as 2026-01-31T09:00:00Z")?;
                ScalarValue::TimestampMicrosecond(
                    time.map(|time| time.timestamp_micros()),
                    Some("UTC".into()),
                )
            }
        })
    }

    pub(super) fn sql(self) -> ast::DataType {
        match self {
            Self::Text => ast::DataType::Text,
            Self::Integer => ast::DataType::BigInt(None),
            Self::Float => ast::DataType::DoublePrecision,
            Self::Boolean => ast::DataType::Boolean,
            Self::Timestamp => ast::DataType::Timestamp(Some(6), ast::TimezoneInfo::None),
        }
    }
}

impl std::str::FromStr for ParameterType {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let all = [Self::Text, Self::Integer, Self::Float, Self::Boolean, Self::Timestamp];
        all.into_iter().find(|kind| kind.as_str() == name).ok_or("text, integer, float, boolean or timestamp")
    }
}

/// One `-- @param` line.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Parameter {
    /// The name, which the SQL writes as `$name`.
    pub name: String,
    /// The type that values are checked against.
    pub kind: ParameterType,
    /// Whether a value must be given.
    pub required: bool,
    /// The value when none is given, unless that is null.
    pub default: Option<String>,
    /// What the parameter does.
    pub help: String,
    /// The only values that it takes, unless this is empty.
    pub choices: Vec<String>,
    /// A table and its column that must hold the value.
    pub found_in: Option<(String, String)>,
}

impl Parameter {
    /// Those that `-- @filters` declares: the ones named, or all.
    pub(super) fn filters(names: &str) -> Option<Vec<Self>> {
        let lines = super::view_sql("macros/filters")?.lines();
        let all: Vec<_> = lines.filter_map(|line| Self::parse(line.strip_prefix("-- @param")?)).collect();
        if names.trim().is_empty() {
            return Some(all);
        }
        names.split_whitespace().map(|name| all.iter().find(|known| known.name == name).cloned()).collect()
    }

    pub(super) fn allows(&self, value: &str) -> bool {
        self.choices.is_empty() || self.choices.iter().any(|choice| choice == value)
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let (declaration, help) = line.split_once(" -- ").unwrap_or((line, ""));
        let (declaration, default) =
            declaration.split_once('=').map_or((declaration, None), |(a, b)| (a, Some(b.trim())));
        let (declaration, allowed) = declaration.split_once(" IN ").unwrap_or((declaration, ""));
        let (mut choices, mut found_in) = (Vec::new(), None);
        if let Some(list) = allowed.trim().strip_prefix('(') {
            choices.extend(
                list.strip_suffix(')')?.split(',').map(|choice| choice.trim().trim_matches('\'').to_owned()),
            );
        } else if !allowed.is_empty() {
            found_in =
                Some(allowed.trim().split_once('.').map(|(table, column)| (table.into(), column.into()))?);
        }
        let [name, kind] = declaration.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let kind: ParameterType = kind.parse().ok()?;
        let value = default.filter(|text| !text.eq_ignore_ascii_case("null")).map(|text| {
            let quoted = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\''));
            quoted.map_or_else(|| text.to_owned(), |text| text.replace("''", "'"))
        });
        kind.value(value.as_deref()).ok()?;
        choices.iter().try_for_each(|choice| kind.value(Some(choice)).map(drop)).ok()?;
        let parameter = Self {
            name: name.into(),
            kind,
            required: default.is_none(),
            default: value,
            help: help.trim().into(),
            choices,
            found_in,
        };
        parameter.default.iter().all(|value| parameter.allows(value)).then_some(parameter)
    }
}
