//! Casts to Postgres's types, with Postgres's results.

use datafusion::sql::sqlparser::ast::{
    ArrayElemTypeDef, CharacterLength, DataType, ExactNumberInfo, Expr, Value,
};

use super::arrays::{array, elements};
use super::build::{bare, call, cast_to, data_type, last_part, string, take, text_of, wrap};
use crate::error::{Problem, State};

/// The types whose value is an id and whose text is a name. A `regproc` is only ever text here.
const IDS: [&str; 4] = ["regclass", "regnamespace", "regrole", "regtype"];

fn custom_name(kind: &DataType) -> Option<String> {
    match kind {
        DataType::Regclass => Some("regclass".into()),
        DataType::Custom(name, _) => Some(last_part(name)),
        _ => None,
    }
}

/// Where a `regclass` or the like is shown, it is its name.
pub(super) fn show_name(expression: &mut Expr) {
    let kind = match &*expression {
        Expr::Cast { data_type, .. } => custom_name(data_type),
        Expr::Function(call) => last_part(&call.name).strip_prefix("to_").map(String::from),
        _ => None,
    };
    match (kind.filter(|kind| IDS.contains(&kind.as_str())), expression) {
        (Some(kind), expression) => wrap(expression, &format!("{kind}out")),
        (None, Expr::Nested(inner)) => show_name(inner),
        _ => {}
    }
}

/// Call it before the value is rewritten.
pub(super) fn prepare(value: &mut Expr, kind: &mut DataType) -> Result<(), Problem> {
    respell(kind)?;
    if matches!(kind, DataType::Text | DataType::Varchar(_)) {
        show_name(value);
    }
    Ok(())
}

/// Spells the type as DataFusion knows it.
fn respell(kind: &mut DataType) -> Result<(), Problem> {
    *kind = match (custom_name(kind).as_deref(), &mut *kind) {
        (Some("oid"), _) => DataType::Int(None),
        (Some("name" | "char" | "bpchar"), _) | (_, DataType::Varchar(None)) => DataType::Text,
        (Some(name), DataType::Custom(whole, sizes)) if whole.0.len() > 1 && sizes.is_empty() => {
            data_type(&name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"))?
        }
        (_, DataType::CharacterVarying(length) | DataType::CharVarying(length)) => {
            length.map_or(DataType::Text, |length| DataType::Varchar(Some(length)))
        }
        (_, DataType::Char(Some(length)) | DataType::Character(Some(length))) => {
            DataType::Varchar(Some(*length))
        }
        (_, DataType::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..))) => DataType::Float8,
        (_, DataType::Array(ArrayElemTypeDef::SquareBracket(element, _))) => return respell(element),
        _ => return Ok(()),
    };
    Ok(())
}

/// What stands for the cast, or none if DataFusion's own will do, with `value` as it then is.
pub(super) fn rewrite(value: &mut Expr, kind: &DataType) -> Result<Option<Expr>, Problem> {
    let literal = text_of(value).map(String::from);
    let constant = if let Expr::Value(constant) = bare(value) { Some(&constant.value) } else { None };
    match (kind, custom_name(kind), literal) {
        (_, Some(name), _) if IDS.contains(&name.as_str()) => {
            return Ok(Some(call(&format!("{name}in"), [take(value)])));
        }
        (_, Some(name), literal) if name == "regproc" => {
            let name = literal.map(|name| string(name.trim_start_matches("pg_catalog.")));
            return Ok(Some(name.unwrap_or_else(|| take(value))));
        }
        (DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)), _, Some(text)) => {
            let mut values = Vec::new();
            for mut one in elements(&text)? {
                values.push(match &**element {
                    DataType::Text => one,
                    kind => rewrite(&mut one, kind)?.unwrap_or_else(|| cast_to(one, kind.clone())),
                });
            }
            if !values.is_empty() {
                return Ok(Some(array(values)));
            }
            *value = array(values);
        }
        (DataType::Interval { .. }, ..) => spell_out_clock(value),
        (DataType::Bytea, _, Some(text)) => match text.strip_prefix("\\x") {
            Some(digits) => return Ok(Some(call("decode", [string(digits), string("hex")]))),
            None if text.contains('\\') => {
                return Err(State::Unsupported.because("write a bytea as in '\\x6162'"));
            }
            None => {}
        },
        (DataType::Varchar(Some(CharacterLength::IntegerLength { length, .. })), ..) => {
            let length = Expr::value(Value::Number(length.to_string(), false));
            return Ok(Some(call("left", [cast_to(call("pg_text", [take(value)]), DataType::Text), length])));
        }
        (DataType::Text, _, None) if constant.is_none() => wrap(value, "pg_text"),
        (kind, _, None) if is_integer(kind) => match constant {
            // Postgres reads 2.5 as a decimal, whose half goes up.
            Some(Value::Number(digits, _)) if digits.contains(['.', 'e', 'E']) => wrap(value, "round"),
            Some(_) => {}
            None => wrap(value, "pg_rounded"),
        },
        _ => {}
    }
    Ok(None)
}

/// Arrow reads no `02:30:00` in an interval's text.
pub(super) fn spell_out_clock(value: &mut Expr) {
    let Some(text) = text_of(value).filter(|text| text.contains(':')) else { return };
    let words = text.split_whitespace().map(|word| {
        if !(1..=2).contains(&word.matches(':').count()) {
            return word.into();
        }
        let sign = if word.starts_with('-') { "-" } else { "" };
        let parts = word.trim_start_matches(['-', '+']).split(':').zip(["hours", "minutes", "seconds"]);
        parts.map(|(amount, unit)| format!("{sign}{amount} {unit}")).collect::<Vec<_>>().join(" ")
    });
    *value = string(words.collect::<Vec<_>>().join(" "));
}

fn is_integer(kind: &DataType) -> bool {
    use DataType::{BigInt, Int, Int2, Int4, Int8, Integer, SmallInt};
    matches!(kind, SmallInt(_) | Int2(_) | Int(_) | Integer(_) | Int4(_) | BigInt(_) | Int8(_))
}
