//! Parameters go into the syntax tree as typed literals, so they are never parsed as SQL, and stand
//! wherever the planner wants a constant.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::sql::sqlparser::ast::{Expr, Statement, Value, visit_expressions, visit_expressions_mut};
use datafusion_postgres::arrow_pg::datatypes::df::deserialize_parameters_with_server_types;
use datafusion_postgres::pgwire::api::Type;
use datafusion_postgres::pgwire::api::portal::Portal;
use datafusion_postgres::pgwire::api::stmt::StoredStatement;
use datafusion_postgres::pgwire::messages::extendedquery::Bind;

use crate::dialect::{cast, string};
use crate::error::{Problem, State};
use crate::wire::{Style, sendable, type_name, type_named};

/// How much the SQL may grow by naming a parameter more than once.
const REPEATED_BYTES: usize = 4 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Parameter {
    kind: Type,
    /// As Postgres would write the value.
    text: Option<String>,
}

fn is_text(kind: &Type) -> bool {
    [Type::TEXT, Type::VARCHAR, Type::BPCHAR, Type::NAME, Type::CHAR, Type::UNKNOWN, Type::JSON]
        .contains(kind)
}

impl Parameter {
    pub(crate) fn read(kind: &Type, bytes: Option<Bytes>, is_binary: bool) -> Result<Self, Problem> {
        let text = match bytes {
            Some(bytes) if is_binary && !is_text(kind) => decode(kind, bytes),
            Some(bytes) => String::from_utf8(bytes.into()).ok(),
            None => return Ok(Self { kind: kind.clone(), text: None }),
        };
        let unread = || State::InvalidValue.because(format!("cannot read a parameter as {kind}"));
        Ok(Self { kind: kind.clone(), text: Some(text.ok_or_else(unread)?) })
    }

    /// Enough of a value to plan with.
    pub(crate) fn stand_in(kind: &Type) -> Self {
        Self { kind: kind.clone(), text: is_text(kind).then(|| "1".into()) }
    }

    fn literal(&self) -> Result<Expr, Problem> {
        let value = self.text.clone().map_or(Expr::value(Value::Null), string);
        match &self.text {
            // Without a type, so that it takes that of what it meets.
            _ if is_text(&self.kind) => Ok(value),
            _ if self.kind == Type::UUID => Ok(value),
            // A plain `numeric` has ten decimals, and would round.
            Some(text) if self.kind == Type::NUMERIC => {
                let decimals = text.split_once('.').map_or(0, |(_, decimals)| decimals.len());
                let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte));
                match is_plain && text.len() <= 38 {
                    true => cast(value, &format!("numeric(38, {})", decimals.max(10))),
                    false => cast(value, "float8"),
                }
            }
            _ => cast(value, &type_name(&self.kind)),
        }
    }
}

fn decode(kind: &Type, bytes: Bytes) -> Option<String> {
    let statement = Arc::new(StoredStatement::new(String::new(), (), vec![Some(kind.clone())]));
    let portal = Portal::try_new(&Bind::new(None, None, vec![1], vec![Some(bytes)], Vec::new()), statement);
    let values = deserialize_parameters_with_server_types(&portal.ok()?, &[], &[Some(kind)]).ok()?;
    let ParamValues::List(values) = values else { return None };
    let value = match values.first()?.value.clone() {
        // The library gives 0.05 fewer digits than it has decimals, which Arrow refuses.
        ScalarValue::Decimal128(digits, _, decimals) => ScalarValue::Decimal128(digits, 38, decimals),
        other => other,
    };
    let value = sendable(&value.to_array().ok()?).ok()?;
    Style::PLAIN.text(&value, 0).ok()?
}

/// The number of `$1` and the like.
fn number(expression: &Expr) -> Option<usize> {
    let Expr::Value(value) = expression else { return None };
    let Value::Placeholder(name) = &value.value else { return None };
    name.strip_prefix('$')?.parse::<u16>().ok().filter(|number| *number > 0).map(usize::from)
}

/// Each parameter that the statement names, with its type if the syntax alone tells it.
pub(crate) fn named_in(statement: &Statement) -> BTreeMap<usize, Option<Type>> {
    let mut found = BTreeMap::new();
    let _ = visit_expressions(statement, |expression| {
        let (inner, kind) = match expression {
            Expr::Cast { expr, data_type, .. } if number(expr).is_some() => {
                let is_name = data_type.to_string().to_lowercase().contains("reg");
                (&**expr, type_named(&data_type.to_string()).filter(|_| !is_name).or(Some(Type::TEXT)))
            }
            Expr::AnyOp { right, .. } | Expr::AllOp { right, .. } => (&**right, Some(Type::TEXT_ARRAY)),
            other => (other, None),
        };
        if let Some(number) = number(inner) {
            let known: &mut Option<Type> = found.entry(number).or_default();
            *known = known.take().or(kind);
        }
        ControlFlow::<()>::Continue(())
    });
    found
}

/// Puts in the parameters that `given` has. Any other stays a placeholder.
pub(crate) fn bind(statement: &mut Statement, given: &[Option<&Parameter>]) -> Result<(), Problem> {
    let size = |parameter: &Parameter| parameter.text.as_ref().map_or(0, String::len);
    let mut room = REPEATED_BYTES + given.iter().flatten().map(|parameter| size(parameter)).sum::<usize>();
    let mut put = |expression: &mut Expr| {
        if let Some(Some(parameter)) = number(expression).and_then(|number| given.get(number - 1)) {
            let too_often = || State::Limit.because("a large parameter is named too often");
            room = room.checked_sub(size(parameter)).ok_or_else(too_often)?;
            *expression = parameter.literal()?;
        }
        Ok(())
    };
    let outcome = visit_expressions_mut(statement, |expression| super::dialect::flow(put(expression)));
    outcome.break_value().map_or(Ok(()), Err)
}
