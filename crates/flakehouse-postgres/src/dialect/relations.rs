//! Finds each table by the search path, and gives functions in `FROM` the columns that Postgres does.

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, LimitClause, ObjectName, Query, Statement, TableAlias, TableAliasColumnDef, TableFactor,
    Value, VisitorMut, visit_expressions,
};

use super::build::{call, column_of, flow, folded, last_part, parts, query, values_of};
use crate::catalog::{self, INFORMATION, PUBLIC, SYSTEM};
use crate::error::{Problem, State};
use crate::session::Settings;

/// Functions of one value, which Postgres also takes as tables of one row.
const ONE_ROW: [&str; 5] =
    ["current_database", "current_schema", "current_setting", "string_to_array", "version"];

pub(super) struct Relations<'a> {
    settings: &'a Settings,
    /// The names that the statement uses as columns.
    columns: HashSet<String>,
    /// For each query around the place being visited, its CTEs that are still to come and those in scope.
    scopes: Vec<(VecDeque<String>, Vec<String>)>,
    /// Whether it names a table that is not the catalog's.
    pub(super) reads_data: bool,
}

impl<'a> Relations<'a> {
    pub(super) fn of(statement: &Statement, settings: &'a Settings) -> Self {
        let mut columns = HashSet::new();
        let _ = visit_expressions(statement, |expression| {
            columns.extend(column_of(expression));
            ControlFlow::<()>::Continue(())
        });
        Self { settings, columns, scopes: Vec::new(), reads_data: false }
    }

    fn find(&mut self, name: &mut ObjectName) -> Result<(), Problem> {
        let mut words = parts(name);
        if words.len() == 3
            && [self.settings.database.as_str(), catalog::DATABASE].contains(&words[0].as_str())
        {
            words.remove(0);
            name.0.remove(0);
        }
        let path = self.settings.schemas();
        let (schema, table) = match words.as_slice() {
            [table] if self.scopes.iter().any(|(_, known)| known.contains(table)) => return Ok(()),
            [table] if catalog::has(SYSTEM, table) => (SYSTEM, table),
            [table] if path.contains(&"information_schema") && catalog::has(INFORMATION, table) => {
                (INFORMATION, table)
            }
            [table] if !path.contains(&PUBLIC) => {
                return Err(
                    State::NoTable.because(format!("no schema of the search_path has a table \"{table}\""))
                );
            }
            [schema, table] if schema == "information_schema" && catalog::has(INFORMATION, table) => {
                (INFORMATION, table)
            }
            [schema, _] if schema == SYSTEM || schema == "information_schema" => return Ok(()),
            _ => {
                self.reads_data = true;
                return Ok(());
            }
        };
        *name = vec![Ident::new(schema), Ident::with_quote('"', table)].into();
        Ok(())
    }

    /// In `generate_series(1, 3) AS n` the column is `n` too. SQL that does not use that name may still
    /// use DataFusion's.
    fn name_column(&self, alias: &mut Option<TableAlias>) {
        if let Some(alias) = alias
            && alias.columns.is_empty()
            && self.columns.contains(&folded(&alias.name))
        {
            alias.columns.push(TableAliasColumnDef { name: alias.name.clone(), data_type: None });
        }
    }

    fn factor(&mut self, factor: &mut TableFactor) -> Result<(), Problem> {
        match factor {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                Err(State::Unsupported.because("TABLESAMPLE is not supported; try WHERE random() < 0.1"))
            }
            TableFactor::Table { with_ordinality: true, .. } => {
                Err(State::Unsupported.because("WITH ORDINALITY is not supported; try row_number()"))
            }
            TableFactor::Table { name, args: None, .. } => self.find(name),
            TableFactor::Table { name, args: Some(arguments), alias, .. } => {
                let function = last_part(name);
                let values: Vec<Expr> =
                    values_of(&mut arguments.args).into_iter().map(|value| value.clone()).collect();
                let own_name = Ident::new(&function);
                *name = own_name.clone().into();
                let text = match function.as_str() {
                    "_pg_expandarray" => "SELECT (_0).x AS x, (_0).n AS n".into(),
                    "unnest" if values.len() == 1 => "SELECT _0 AS unnest".into(),
                    _ if ONE_ROW.contains(&function.as_str()) => format!("SELECT _0 AS \"{function}\""),
                    _ => String::new(),
                };
                if function != "_pg_expandarray" && function != "pg_get_keywords" {
                    self.name_column(alias);
                }
                if !text.is_empty() {
                    // Each use would double what it holds.
                    super::calls::require_flat(&values)?;
                    let unnamed =
                        TableAlias { explicit: true, name: own_name, columns: Vec::new(), at: None };
                    let (subquery, alias) =
                        (query(&text, &[&call(&function, values)])?, alias.take().or(Some(unnamed)));
                    *factor = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
                }
                Ok(())
            }
            TableFactor::UNNEST { alias, array_exprs, .. } if array_exprs.len() == 1 => {
                self.name_column(alias);
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// `FETCH FIRST` is the standard's `LIMIT`.
fn limit(query: &mut Query) {
    if let None | Some(LimitClause::LimitOffset { limit: None, .. }) = query.limit_clause
        && let Some(fetch) = query.fetch.take_if(|fetch| !fetch.with_ties && !fetch.percent)
    {
        let offset = match query.limit_clause.take() {
            Some(LimitClause::LimitOffset { offset, .. }) => offset,
            _ => None,
        };
        let limit = fetch.quantity.or(Some(Expr::value(Value::Number("1".into(), false))));
        query.limit_clause = Some(LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
    }
}

impl VisitorMut for Relations<'_> {
    type Break = Problem;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Problem> {
        limit(query);
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        let names = ctes.map(|cte| folded(&cte.alias.name));
        self.scopes.push(match query.with.as_ref().is_some_and(|with| with.recursive) {
            true => (VecDeque::new(), names.collect()),
            false => (names.collect(), Vec::new()),
        });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Problem> {
        self.scopes.pop();
        // A query's CTEs are visited first, in their order.
        if let Some((coming, known)) = self.scopes.last_mut() {
            known.extend(coming.pop_front());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Problem> {
        flow(self.factor(factor))
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Problem> {
        if let Expr::CompoundIdentifier(names) = expression
            && names.len() == 3
            && folded(&names[0]) == "information_schema"
        {
            names.remove(0);
        }
        ControlFlow::Continue(())
    }
}
