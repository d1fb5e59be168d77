//! One SQL file that becomes a table, and the header that says how that table is kept.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use datafusion::sql::sqlparser::ast::{
    self, Statement, visit_expressions, visit_expressions_mut, visit_relations,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use sha2::{Digest, Sha256};

/// The longest SQL of a team's model.
const SQL_BYTES: usize = 32 << 10;
/// The most runs of a case that a model may ask for.
const LAST_RUNS: u32 = 1_000;

/// A team's model that cannot be added or removed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ModelError {
    #[error(
        "{0:?} cannot name a model: use up to 63 lower-case letters, digits and _, and start with a letter"
    )]
    Name(String),
    #[error("{0} is a built-in table, so a model cannot have that name")]
    Reserved(String),
    #[error("model {name}: {reason}")]
    Invalid { name: String, reason: String },
    #[error("model {name} cannot be kept up in parts: {reason}")]
    NotIncremental { name: String, reason: String },
    #[error("model {name} fails on the project's history: {cause}")]
    Failed { name: String, cause: String },
    #[error("there is no model {0:?}")]
    Unknown(String),
    #[error("model {name} is read by {reader}; remove or change that first")]
    InUse { name: String, reader: String },
    #[error("a project has at most {0} models of its own")]
    TooMany(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kept {
    View,
    /// From each case's `last` runs. A built-in model may go without, and reads the runs that bear on it.
    PerCase {
        last: Option<u32>,
    },
    PerLaunch,
    /// In a form of its own, from which a refresh makes the other tables without the attempts.
    Indexed,
    /// Counts by launch, to which each case adds its share.
    Summed,
    /// Run whole at each refresh, over other materialized tables.
    Whole,
    /// A view over materialized tables, whose rows each refresh stores for other engines.
    Stored,
}

impl Kept {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::View => "view",
            Self::PerCase { .. } => "per_case",
            Self::PerLaunch => "per_launch",
            Self::Indexed => "indexed",
            Self::Summed => "summed",
            Self::Whole => "whole",
            Self::Stored => "stored",
        }
    }

    pub(crate) fn is_per_case(self) -> bool {
        matches!(self, Self::PerCase { .. })
    }

    pub(crate) fn last(self) -> Option<u32> {
        if let Self::PerCase { last } = self { last } else { None }
    }

    fn of(sql: &str, is_team: bool) -> Result<Self, String> {
        let (mut kept, mut last) = (Self::View, None);
        for (number, line) in (1..).zip(sql.lines()) {
            let Some(directive) =
                line.trim().strip_prefix("--").and_then(|text| text.trim().strip_prefix('@'))
            else {
                continue;
            };
            match directive.split_whitespace().take_while(|word| *word != "--").collect::<Vec<_>>()[..] {
                ["materialize", "per_case"] => kept = Self::PerCase { last: None },
                ["materialize", "per_launch"] => kept = Self::PerLaunch,
                ["materialize", "summed"] if !is_team => kept = Self::Summed,
                ["materialize", "whole"] if !is_team => kept = Self::Whole,
                ["materialize", "stored"] if !is_team => kept = Self::Stored,
                ["materialize", "indexed"] if !is_team => kept = Self::Indexed,
                ["last", runs] if runs.parse().is_ok_and(|runs| (1..=LAST_RUNS).contains(&runs)) => {
                    last = runs.parse().ok()
                }
                _ => {
                    return Err(format!(
                        "line {number}: expected `@materialize per_case`, `@materialize per_launch` or `@last N` \
                         with N from 1 to {LAST_RUNS}, not `@{directive}`"
                    ));
                }
            }
        }
        match (kept, last) {
            (Self::PerCase { .. }, None) if is_team => {
                Err("`@materialize per_case` needs a line `-- @last N`".into())
            }
            (Self::PerCase { .. }, _) => Ok(Self::PerCase { last }),
            (_, Some(_)) => Err("`@last` belongs with `@materialize per_case`".into()),
            (_, None) => Ok(kept),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Model {
    /// Its key in the manifest. A team's model can have the name of a built-in file that users do not see.
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) sql: String,
    pub(crate) kept: Kept,
    pub(crate) is_team: bool,
    pub(crate) is_public: bool,
    parsed: OnceLock<Result<Parsed, String>>,
}

#[derive(Debug)]
pub(super) struct Parsed {
    /// With its macros expanded.
    pub(super) statement: Statement,
    /// Comments and layout make no difference to it.
    pub(super) digest: [u8; 32],
    pub(super) relations: BTreeSet<String>,
    pub(super) placeholders: BTreeSet<String>,
}

impl Model {
    pub(super) fn new(name: &str, sql: &str, is_team: bool, is_public: bool) -> Self {
        let sql = sql.trim_start_matches('\u{feff}');
        let (kept, parsed) = match Kept::of(sql, is_team) {
            Ok(kept) => (kept, OnceLock::new()),
            Err(reason) => (Kept::View, OnceLock::from(Err(reason))),
        };
        let id = if is_team { format!("models/{name}") } else { name.into() };
        Self { id, name: name.into(), sql: sql.into(), kept, is_team, is_public, parsed }
    }

    /// Whether its files are sorted by case.
    pub(crate) fn is_by_case(&self) -> bool {
        self.kept.is_per_case()
            || [super::OUTCOMES, super::NOTABLE_ATTEMPTS, super::JOB_FAILURES, super::CASE_VERDICTS]
                .contains(&self.id.as_str())
    }

    /// The first paragraph of the opening comment.
    pub(super) fn description(&self) -> String {
        let comments = self.sql.lines().map_while(|line| Some(line.trim().strip_prefix("--")?.trim()));
        itertools::join(comments.take_while(|text| !text.is_empty() && !text.starts_with('@')), " ")
    }

    pub(super) fn parsed(&self) -> Result<&Parsed, &str> {
        self.parsed.get_or_init(|| self.parse()).as_ref().map_err(String::as_str)
    }

    fn parse(&self) -> Result<Parsed, String> {
        if self.is_team && self.sql.len() > SQL_BYTES {
            return Err(format!("it is longer than the limit of {} KiB", SQL_BYTES >> 10));
        }
        let statements = Parser::parse_sql(&GenericDialect, &self.sql).map_err(|error| error.to_string())?;
        let Ok([mut statement @ Statement::Query(_)]) = <[_; 1]>::try_from(statements) else {
            return Err("a model holds exactly one SELECT".into());
        };
        if self.is_team {
            crate::limits::statement_size(&statement).map_err(|cause| cause.to_string())?;
        }
        super::expand_macros(&mut statement);
        if !self.is_team {
            spell_out_truth_tests(&mut statement);
        }
        let (relations, mut placeholders) = (relations(&statement), BTreeSet::new());
        let _ = visit_expressions(&statement, |expression| {
            if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) =
                expression
            {
                placeholders.insert(name[1..].to_owned());
            }
            ControlFlow::<()>::Continue(())
        });
        let digest =
            Sha256::digest(format!("{} {:?} {statement}", self.kept.as_str(), self.kept.last())).into();
        Ok(Parsed { statement, digest, relations, placeholders })
    }
}

/// The names that a statement reads as tables, those of its own CTEs included.
pub(super) fn relations(statement: &Statement) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let _ = visit_relations(statement, |name| {
        names.extend(name.0.last().and_then(|part| part.as_ident()).map(|name| name.value.to_lowercase()));
        ControlFlow::<()>::Continue(())
    });
    names
}

/// DataFusion plans `IS TRUE` as never null and runs it as nullable, and then refuses to aggregate
/// it. Flakehouse's sessions turn that check off, but a caller's may have it on.
fn spell_out_truth_tests(statement: &mut Statement) {
    use ast::Expr::{IsDistinctFrom, IsFalse, IsNotDistinctFrom, IsNotFalse, IsNotTrue, IsTrue};
    let literal = |truth| Box::new(ast::Expr::value(ast::Value::Boolean(truth)));
    let _ = visit_expressions_mut(statement, |test| {
        *test = match std::mem::replace(test, *literal(true)) {
            IsTrue(value) => IsNotDistinctFrom(value, literal(true)),
            IsFalse(value) => IsNotDistinctFrom(value, literal(false)),
            IsNotTrue(value) => IsDistinctFrom(value, literal(true)),
            IsNotFalse(value) => IsDistinctFrom(value, literal(false)),
            other => other,
        };
        ControlFlow::<()>::Continue(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_read_as_editors_save_it() {
        let model = Model::new(
            "m",
            "\u{feff}-- Long.\r\n--@materialize  per_case\r\n-- @last 8 -- runs\r\nSELECT 1;\r\n",
            true,
            true,
        );
        assert_eq!((model.kept, model.description()), (Kept::PerCase { last: Some(8) }, "Long.".into()));
        assert!(model.parsed().is_ok());
    }

    #[test]
    fn a_mistyped_header_is_no_silent_view() {
        for header in
            ["@materialise per_case", "@materialize per_case", "@last 5", "@materialize whole", "@last 0"]
        {
            assert!(
                Model::new("m", &format!("-- {header}\nSELECT 1"), true, true).parsed().is_err(),
                "{header}"
            );
        }
    }

    #[test]
    fn only_the_meaning_of_a_file_changes_its_digest() {
        let digest = |sql| Model::new("m", sql, true, true).parsed().unwrap().digest;
        assert_eq!(digest("SELECT 1 AS a"), digest("-- One.\nselect 1\n  as a"));
        assert_ne!(digest("SELECT 1 AS a"), digest("SELECT 2 AS a"));
    }
}
