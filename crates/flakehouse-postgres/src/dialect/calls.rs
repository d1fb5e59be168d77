//! Functions that DataFusion has under another name, or under the same name with another meaning.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Function, FunctionArguments, Ident, visit_expressions};

use super::build::{arguments_of, call, last_part, string, take, template, text_of, wrap};
use super::subqueries;
use crate::error::{Problem, State};
use crate::functions::is_strftime;

const POSITIONS: &str = "unnest(range(1, CAST(cardinality(_0) AS bigint) + 1))";

/// A rewrite that uses an argument twice must not nest, or the SQL would double at each level.
pub(super) fn require_flat(values: &[Expr]) -> Result<(), Problem> {
    let nests = |part: &Expr| match part {
        Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => true,
        Expr::Function(call) => {
            matches!(call.args, FunctionArguments::Subquery(_))
                || ["unnest", "_pg_expandarray"].contains(&last_part(&call.name).as_str())
        }
        _ => false,
    };
    let found = |value| {
        visit_expressions(
            value,
            |part| if nests(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
        )
    };
    match values.iter().any(|value| found(value).is_break()) {
        true => {
            Err(State::Unsupported
                .because("a function of many rows cannot take a subquery or another such here"))
        }
        false => Ok(()),
    }
}

/// The field `x` or `n` of `_pg_expandarray(list)`, or both as a record.
pub(super) fn expanded(list: &Expr, field: Option<&str>) -> Result<Expr, Problem> {
    require_flat(std::slice::from_ref(list))?;
    let text = match field {
        Some("x") => "unnest(_0)".into(),
        Some("n") => format!("CAST({POSITIONS} AS int)"),
        Some(other) => {
            return Err(Problem::invalid_sql(format!("_pg_expandarray has x and n, and no {other}")));
        }
        None => format!("named_struct('x', unnest(_0), 'n', CAST({POSITIONS} AS int))"),
    };
    template(&text, &[list])
}

/// `extract` and `date_part`. DataFusion's seconds are whole, and its hours between two times go past a day.
pub(super) fn part(field: &str, value: &mut Expr) -> Result<Option<Expr>, Problem> {
    let field = field.to_lowercase();
    if field != "epoch" {
        wrap(value, "pg_justified");
    }
    match field.as_str() {
        "second" | "seconds" => template("(date_part('microsecond', _0) / 1000000.0)", &[value]).map(Some),
        "millisecond" | "milliseconds" => {
            template("(date_part('microsecond', _0) / 1000.0)", &[value]).map(Some)
        }
        _ => Ok(None),
    }
}

/// What stands for the call, or none if it will do as it then is.
pub(super) fn rewrite(function: &mut Function) -> Result<Option<Expr>, Problem> {
    let name = last_part(&function.name);
    if function.name.0.len() > 1 {
        function.name = Ident::new(&name).into();
    }
    match (name.as_str(), &function.args) {
        ("array", FunctionArguments::Subquery(query)) => return subqueries::array(query.clone()).map(Some),
        ("current_user" | "session_user" | "user", _) => return Ok(Some(call("session_user", []))),
        ("current_catalog", _) => return Ok(Some(call("current_database", []))),
        ("localtimestamp", FunctionArguments::None) => {
            return template("CAST(now() AS timestamp)", &[]).map(Some);
        }
        _ => {}
    }
    let renamed = match (name.as_str(), arguments_of(function).as_mut_slice()) {
        ("to_char" | "to_date" | "to_timestamp", [_, pattern])
            if !text_of(pattern).is_some_and(is_strftime) =>
        {
            format!("pg_{name}")
        }
        ("array_remove" | "array_replace", _) => format!("{name}_all"),
        ("to_timestamp", [_]) => "pg_from_epoch".into(),
        ("transaction_timestamp" | "statement_timestamp", []) => "now".into(),
        ("array_dims", _) => {
            return Err(State::Unsupported.because("array_dims is not supported; try array_length"));
        }
        ("array_length", [list, dimension]) => {
            return template("nullif(array_length(_0, _1), 0)", &[list, dimension]).map(Some);
        }
        ("_pg_expandarray", [list]) => return expanded(list, None).map(Some),
        ("generate_subscripts", [list, dimension]) if dimension.to_string() == "1" => {
            return expanded(list, Some("n")).map(Some);
        }
        ("date_part" | "datepart", [field, value]) => return part(text_of(field).unwrap_or_default(), value),
        ("encode", [value, format]) if text_of(format) == Some("base64") => {
            let lines = r"regexp_replace(encode(_0, 'base64pad'), '(.{76})', '\1' || chr(10), 'g')";
            return template(lines, &[&take(value)]).map(Some);
        }
        ("regexp_replace", [_, _, replacement, ..]) => {
            if let Some(text) = text_of(replacement) {
                **replacement = string(text.replace('$', "$$").replace("\\&", "${0}"));
            }
            return Ok(None);
        }
        ("concat" | "concat_ws", values) => {
            values
                .iter_mut()
                .filter(|value| text_of(value).is_none())
                .for_each(|value| wrap(value, "pg_output"));
            return Ok(None);
        }
        _ => return Ok(None),
    };
    function.name = Ident::new(renamed).into();
    Ok(None)
}
