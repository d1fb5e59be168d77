//! Named queries: a SQL file that describes itself and its typed parameters.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::OnceLock;

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::Utc;
use datafusion::scalar::ScalarValue;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, visit_expressions_mut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use include_dir::{Dir, include_dir};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/queries");

/// A query file or an argument that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum QueryError {
    #[error("there is no query {name:?}; the queries are {}", known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    #[error("{query} has no parameter {name:?}; it takes: {}", known.join(", "))]
    UnknownParameter { query: String, name: String, known: Vec<String> },
    #[error("{query} needs a value for {name}")]
    Missing { query: String, name: String },
    #[error("{name} must be {expected}, not {value:?}")]
    Value { name: String, value: String, expected: &'static str },
    #[error("{path}: {source}")]
    Unreadable { path: String, source: std::io::Error },
    #[error(
        "{path}, line {line}: expected `-- @param NAME TYPE [= DEFAULT] -- HELP`, with a default that fits its type, one of text, integer, float, boolean, timestamp"
    )]
    Declaration { path: String, line: usize },
    #[error("{path}: {placeholder} is used, but no `-- @param` line declares it")]
    Undeclared { path: String, placeholder: String },
    #[error("{path}: {source}")]
    Syntax { path: String, source: datafusion::sql::sqlparser::parser::ParserError },
    #[error("{0}: a query file holds exactly one SELECT")]
    NotASelect(String),
    #[error("{0}: a query's name has only letters, digits, _ and -")]
    Name(String),
}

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
    fn value(self, text: Option<&str>) -> Result<ScalarValue, &'static str> {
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

    fn sql(self) -> ast::DataType {
        match self {
            Self::Text => ast::DataType::Text,
            Self::Integer => ast::DataType::BigInt(None),
            Self::Float => ast::DataType::DoublePrecision,
            Self::Boolean => ast::DataType::Boolean,
            Self::Timestamp => ast::DataType::Timestamp(Some(6), ast::TimezoneInfo::None),
        }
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
}

impl Parameter {
    fn parse(line: &str) -> Option<Self> {
        use ParameterType::{Boolean, Float, Integer, Text, Timestamp};
        let (declaration, help) = line.split_once(" -- ").unwrap_or((line, ""));
        let (declaration, default) =
            declaration.split_once('=').map_or((declaration, None), |(a, b)| (a, Some(b.trim())));
        let [name, kind] = declaration.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let kind =
            [Text, Integer, Float, Boolean, Timestamp].into_iter().find(|known| known.as_str() == kind)?;
        let value = default.filter(|text| !text.eq_ignore_ascii_case("null")).map(|text| {
            let quoted = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\''));
            quoted.map_or_else(|| text.to_owned(), |text| text.replace("''", "'"))
        });
        kind.value(value.as_deref()).ok()?;
        Some(Self {
            name: name.into(),
            kind,
            required: default.is_none(),
            default: value,
            help: help.trim().into(),
        })
    }
}

/// One query file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Query {
    /// The file's name, without `.sql`.
    pub name: String,
    /// The first paragraph of the file's opening comment.
    pub description: String,
    /// The declared parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The whole file.
    pub sql: String,
    statement: ast::Statement,
}

impl Query {
    fn parse(path: &Path, sql: &str) -> Result<Self, QueryError> {
        let shown = || path.display().to_string();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter)) {
            return Err(QueryError::Name(shown()));
        }
        let sql = sql.trim_start_matches('\u{feff}');
        let comments = || {
            sql.lines()
                .enumerate()
                .filter_map(|(at, line)| Some((at, line.trim().strip_prefix("--")?.trim())))
        };
        let opening = comments()
            .enumerate()
            .take_while(|(index, (at, text))| index == at && !text.is_empty() && !text.starts_with('@'));
        let description = opening.map(|(_, (_, text))| text).collect::<Vec<_>>().join(" ");
        let declarations = comments().filter_map(|(at, text)| Some((at, text.strip_prefix("@param")?)));
        let parameters = declarations.map(|(at, text)| {
            Parameter::parse(text).ok_or_else(|| QueryError::Declaration { path: shown(), line: at + 1 })
        });
        let parameters: Vec<_> = parameters.collect::<Result<_, _>>()?;

        let parsed = Parser::parse_sql(&GenericDialect, sql);
        let parsed = parsed.map_err(|source| QueryError::Syntax { path: shown(), source })?;
        let Ok([mut statement @ ast::Statement::Query(_)]) = <[_; 1]>::try_from(parsed) else {
            return Err(QueryError::NotASelect(shown()));
        };
        super::expand_macros(&mut statement);
        // A cast tells the planner each placeholder's type, wherever it stands.
        let undeclared = visit_expressions_mut(&mut statement, |expression| {
            if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(used), .. }) =
                &expression
            {
                let Some(parameter) = parameters.iter().find(|parameter| used[1..] == parameter.name) else {
                    return ControlFlow::Break(used.clone());
                };
                let (expr, data_type) = (Box::new(expression.clone()), parameter.kind.sql());
                *expression = ast::Expr::Cast {
                    kind: ast::CastKind::Cast,
                    expr,
                    data_type,
                    array: false,
                    format: None,
                };
            }
            ControlFlow::Continue(())
        });
        if let ControlFlow::Break(placeholder) = undeclared {
            return Err(QueryError::Undeclared { path: shown(), placeholder });
        }
        Ok(Self { name, description, parameters, sql: sql.into(), statement })
    }

    pub(crate) fn statement(&self) -> Statement {
        Statement::Statement(Box::new(self.statement.clone()))
    }

    pub(super) fn select(&self) -> &ast::Statement {
        &self.statement
    }

    /// The value of every parameter. Of two arguments with one name, the later counts.
    pub(crate) fn bind(
        &self,
        arguments: &[(String, String)],
    ) -> Result<HashMap<String, ScalarValue>, QueryError> {
        let known = || self.parameters.iter().map(|parameter| parameter.name.clone());
        if let Some((name, _)) = arguments.iter().find(|(name, _)| known().all(|known| known != *name)) {
            let (query, name) = (self.name.clone(), name.clone());
            return Err(QueryError::UnknownParameter { query, name, known: known().collect() });
        }
        let values = self.parameters.iter().map(|Parameter { name, kind, required, default, .. }| {
            let given = arguments.iter().rfind(|(key, _)| key == name).map(|(_, value)| value);
            if *required && given.is_none() {
                return Err(QueryError::Missing { query: self.name.clone(), name: name.clone() });
            }
            let text = given.or(default.as_ref());
            let wrong = |expected| QueryError::Value {
                name: name.clone(),
                value: text.cloned().unwrap_or_default(),
                expected,
            };
            Ok((name.clone(), kind.value(text.map(String::as_str)).map_err(wrong)?))
        });
        values.collect()
    }
}

/// A set of named queries.
#[derive(Debug, Clone)]
pub struct Queries(BTreeMap<String, Query>);

impl Queries {
    /// The queries that are compiled in from `queries/`.
    pub fn built_in() -> Self {
        static PARSED: OnceLock<Queries> = OnceLock::new();
        let parsed = PARSED.get_or_init(|| {
            let files = BUILT_IN.files().filter(|file| is_sql(file.path()));
            let queries =
                files.map(|file| Query::parse(file.path(), file.contents_utf8().unwrap_or_default()));
            let queries = queries.map(|query| query.expect("a test parses every built-in query"));
            Self(queries.map(|query| (query.name.clone(), query)).collect())
        });
        parsed.clone()
    }

    /// Adds the `.sql` files of a folder. One named like a built-in query takes its place.
    pub fn with_folder(mut self, folder: &Path) -> Result<Self, QueryError> {
        let unreadable =
            |path: &Path, source| QueryError::Unreadable { path: path.display().to_string(), source };
        for entry in folder.read_dir().map_err(|source| unreadable(folder, source))? {
            let path = entry.map_err(|source| unreadable(folder, source))?.path();
            if is_sql(&path) {
                let sql = std::fs::read_to_string(&path).map_err(|source| unreadable(&path, source))?;
                let query = Query::parse(&path, &sql)?;
                self.0.insert(query.name.clone(), query);
            }
        }
        Ok(self)
    }

    /// The query of this name.
    pub fn get(&self, name: &str) -> Result<&Query, QueryError> {
        self.0
            .get(name)
            .ok_or_else(|| QueryError::Unknown { name: name.into(), known: self.0.keys().cloned().collect() })
    }

    /// All queries, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Query> {
        self.0.values()
    }
}

/// Hidden files are an editor's or an archiver's, whatever their ending.
fn is_sql(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".sql") && !name.starts_with('.')
}
