//! Makes and reads small parts of a syntax tree.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, ObjectName, Query, Value, VisitMut, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};

use crate::error::{Problem, syntax};

pub(crate) fn flow(outcome: Result<(), Problem>) -> ControlFlow<Problem> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

/// A name as Postgres reads it: in lower case, unless it is quoted.
pub(crate) fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

/// A name as Postgres writes it.
pub(crate) fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    match is_plain && !crate::catalog::is_reserved(name) {
        true => name.into(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

pub(super) fn parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| part.as_ident()).map(folded).collect()
}

pub(super) fn last_part(name: &ObjectName) -> String {
    parts(name).pop().unwrap_or_default()
}

pub(crate) fn string(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

pub(super) fn boolean(value: bool) -> Expr {
    Expr::value(Value::Boolean(value))
}

pub(super) fn null() -> Expr {
    Expr::value(Value::Null)
}

/// Leaves NULL in its place.
pub(super) fn take(expression: &mut Expr) -> Expr {
    std::mem::replace(expression, null())
}

pub(super) fn bare(expression: &Expr) -> &Expr {
    if let Expr::Nested(inner) = expression { bare(inner) } else { expression }
}

pub(super) fn text_of(expression: &Expr) -> Option<&str> {
    match bare(expression) {
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) => Some(text),
            _ => None,
        },
        Expr::Cast { expr, data_type: DataType::Text, .. } => text_of(expr),
        _ => None,
    }
}

/// The name of the column, if that is all that the expression is.
pub(super) fn column_of(expression: &Expr) -> Option<String> {
    match bare(expression) {
        Expr::Identifier(name) => Some(folded(name)),
        Expr::CompoundIdentifier(names) => names.last().map(folded),
        _ => None,
    }
}

fn parsed<T>(text: &str, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T, Problem> {
    Parser::new(&PostgreSqlDialect {})
        .try_with_sql(text)
        .and_then(|mut parser| read(&mut parser))
        .map_err(syntax)
}

pub(super) fn data_type(name: &str) -> Result<DataType, Problem> {
    parsed(name, |parser| parser.parse_data_type())
}

pub(super) fn cast_to(value: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: value.into(), data_type, array: false, format: None }
}

pub(crate) fn cast(value: Expr, kind: &str) -> Result<Expr, Problem> {
    Ok(cast_to(value, data_type(kind)?))
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args =
        arguments.into_iter().map(|value| FunctionArg::Unnamed(FunctionArgExpr::Expr(value))).collect();
    Expr::Function(Function {
        name: Ident::new(name).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// Puts a call of `function` around the expression.
pub(super) fn wrap(expression: &mut Expr, function: &str) {
    *expression = call(function, [take(expression)]);
}

pub(super) fn values_of(arguments: &mut [FunctionArg]) -> Vec<&mut Expr> {
    let values = arguments.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    values.collect()
}

pub(super) fn arguments_of(function: &mut Function) -> Vec<&mut Expr> {
    match &mut function.args {
        FunctionArguments::List(list) => values_of(&mut list.args),
        _ => Vec::new(),
    }
}

fn filled<T: VisitMut>(mut tree: T, values: &[&Expr]) -> T {
    let _ = visit_expressions_mut(&mut tree, |part| {
        let number = column_of(part).and_then(|name| name.strip_prefix('_')?.parse::<usize>().ok());
        if let (Expr::Identifier(_), Some(value)) = (&*part, number.and_then(|number| values.get(number))) {
            *part = (*value).clone();
        }
        ControlFlow::<()>::Continue(())
    });
    tree
}

/// The expression `text`, with the values in place of `_0`, `_1` and so on.
pub(super) fn template(text: &str, values: &[&Expr]) -> Result<Expr, Problem> {
    Ok(filled(parsed(text, |parser| parser.parse_expr())?, values))
}

/// Like [`template`], for a query.
pub(super) fn query(text: &str, values: &[&Expr]) -> Result<Box<Query>, Problem> {
    Ok(filled(parsed(text, |parser| parser.parse_query())?, values))
}
