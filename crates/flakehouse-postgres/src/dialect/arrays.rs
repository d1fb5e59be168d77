//! Arrays that are written as text, such as `'{a,"b c",NULL}'`.

use datafusion::sql::sqlparser::ast::{Array, Expr};

use super::build::{bare, boolean, null, string, take, text_of};
use crate::error::{Problem, State};

/// The elements, as strings and NULLs.
pub(super) fn elements(text: &str) -> Result<Vec<Expr>, Problem> {
    read(text).ok_or_else(|| State::InvalidValue.because("write an array as in '{1,2}', with one dimension"))
}

fn read(text: &str) -> Option<Vec<Expr>> {
    let mut rest = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let mut elements = Vec::new();
    while !rest.is_empty() {
        let is_quoted = rest.starts_with('"');
        let (mut letters, mut value) = (rest[usize::from(is_quoted)..].chars(), String::new());
        loop {
            match (letters.clone().next(), is_quoted) {
                (Some('"'), true) | (Some(',') | None, false) => break,
                (Some('{' | '}' | '"'), false) => return None,
                (letter, _) => {
                    letters.next();
                    value.push(if letter? == '\\' { letters.next()? } else { letter? });
                }
            }
        }
        elements.push(match value.trim_end() {
            _ if is_quoted => string(value),
            "" => return None,
            word if word.eq_ignore_ascii_case("null") => null(),
            word => string(word),
        });
        rest = match letters.as_str()[usize::from(is_quoted)..].trim_start() {
            "" => "",
            more => Some(more.strip_prefix(',')?.trim_start()).filter(|more| !more.is_empty())?,
        };
    }
    Some(elements)
}

pub(super) fn array(elements: Vec<Expr>) -> Expr {
    Expr::Array(Array { elem: elements, named: true })
}

/// `= ANY(…)` or `<> ALL(…)` over listed values as `IN`, which treats NULL as Postgres does.
pub(super) fn among(value: &mut Expr, values: &Expr, negated: bool) -> Result<Option<Expr>, Problem> {
    let list = match (text_of(values), bare(values)) {
        (Some(text), _) => elements(text)?,
        (_, Expr::Array(array)) => array.elem.clone(),
        (_, Expr::Cast { expr, .. }) if matches!(&**expr, Expr::Array(array) if array.elem.is_empty()) => {
            Vec::new()
        }
        _ => return Ok(None),
    };
    Ok(Some(match list.is_empty() {
        true => boolean(negated),
        false => Expr::InList { expr: take(value).into(), list, negated },
    }))
}
