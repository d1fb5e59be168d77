//! Named queries: a SQL file that describes itself and its typed parameters.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use datafusion::scalar::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, visit_expressions_mut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use include_dir::{Dir, include_dir};

use super::Parameter;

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
    #[error("{name} must be one of {}, not {value:?}", choices.join(", "))]
    Choice { name: String, value: String, choices: Vec<String> },
    #[error("the project has no {name} {value:?}{}", if known.is_empty() { String::new() } else { format!("; it has {}", known.join(", ")) })]
    NotFound { name: String, value: String, known: Vec<String> },
    #[error("{path}: {source}")]
    Unreadable { path: String, source: std::io::Error },
    #[error(
        "{path}, line {line}: expected `-- @param NAME TYPE [IN (A, B) | IN TABLE.COLUMN] [= DEFAULT] -- HELP`, with a default that fits its type, one of text, integer, float, boolean, timestamp; or `-- @filters [NAME...]`"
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
    /// Whether the MCP server lists it: a team's own query, or a built-in one with the line `-- @tool`.
    pub is_tool: bool,
    /// Whether the lists that people read have it. `-- @unlisted` leaves it out.
    pub is_listed: bool,
    /// The whole file.
    pub sql: String,
    /// A built-in query is parsed only when it is run.
    statement: Arc<OnceLock<ast::Statement>>,
    is_built_in: bool,
}

impl Query {
    fn new(path: &Path, sql: &str) -> Result<Self, QueryError> {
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
        let mut parameters = Vec::new();
        for (at, text) in comments() {
            let declared = match (text.strip_prefix("@param"), text.strip_prefix("@filters")) {
                (Some(line), _) => Parameter::parse(line).map(|parameter| vec![parameter]),
                (_, Some(names)) => Parameter::filters(names),
                _ => continue,
            };
            parameters
                .extend(declared.ok_or_else(|| QueryError::Declaration { path: shown(), line: at + 1 })?);
        }
        Ok(Self {
            name,
            description,
            parameters,
            is_tool: comments().any(|(_, text)| text == "@tool"),
            is_listed: comments().all(|(_, text)| text != "@unlisted"),
            sql: sql.into(),
            statement: Arc::default(),
            is_built_in: true,
        })
    }

    fn parse(&self, path: &Path) -> Result<ast::Statement, QueryError> {
        let (Self { sql, parameters, .. }, shown) = (self, || path.display().to_string());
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
        Ok(statement)
    }

    /// What to plan for these `values` of the parameters.
    pub(super) fn statement(&self, values: &HashMap<String, ScalarValue>) -> ast::Statement {
        let mut statement = self.select().clone();
        if self.is_built_in {
            super::pruning::prune(&mut statement, values);
        }
        statement
    }

    pub(super) fn select(&self) -> &ast::Statement {
        self.statement
            .get_or_init(|| self.parse(self.name.as_ref()).expect("a test parses every built-in query"))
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
        let values = self.parameters.iter().map(|parameter| {
            let Parameter { name, kind, required, default, choices, .. } = parameter;
            let given = arguments.iter().rfind(|(key, _)| key == name).map(|(_, value)| value);
            if *required && given.is_none() {
                return Err(QueryError::Missing { query: self.name.clone(), name: name.clone() });
            }
            if let Some(value) = given.filter(|value| !parameter.allows(value)) {
                return Err(QueryError::Choice {
                    name: name.clone(),
                    value: value.clone(),
                    choices: choices.clone(),
                });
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
            let queries = files.map(|file| Query::new(file.path(), file.contents_utf8().unwrap_or_default()));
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
                let mut query = Query::new(&path, &sql)?;
                (query.statement, query.is_built_in) = (Arc::new(query.parse(&path)?.into()), false);
                query.is_tool = true;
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
