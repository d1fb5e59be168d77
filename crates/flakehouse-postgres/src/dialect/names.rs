//! Names the columns of a `SELECT`. Postgres lets two have one name, and DataFusion does not.
//!
//! Clients read the catalog's columns by the names that Postgres gives, such as `count`. Over the
//! store's tables a column without an alias has DataFusion's name, as it has over HTTP.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, Ident, Select, SelectItem, SetExpr, Statement, VisitorMut,
};

use super::build::{bare, column_of, folded, last_part, take};
use super::casts;
use crate::error::Problem;
use crate::wire::type_named;

/// What follows it in a name only makes the name unique, and is not sent.
const MARK: char = '\u{1f}';

pub(crate) fn shown_name(name: &str) -> &str {
    name.split_once(MARK).map_or(name, |(shown, _)| shown)
}

pub(super) fn give(statement: &mut Statement, is_catalog: bool) -> Result<(), Problem> {
    if let Statement::Query(query) = statement {
        for select in selects(&mut query.body) {
            name(select, is_catalog, true);
        }
    }
    super::pass(statement, &mut Names { is_catalog })
}

fn selects(body: &mut SetExpr) -> Vec<&mut Select> {
    match body {
        SetExpr::Select(select) => vec![select],
        SetExpr::Query(query) => selects(&mut query.body),
        SetExpr::SetOperation { left, right, .. } => {
            selects(left).into_iter().chain(selects(right)).collect()
        }
        _ => Vec::new(),
    }
}

struct Names {
    is_catalog: bool,
}

impl VisitorMut for Names {
    type Break = Problem;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Problem> {
        name(select, self.is_catalog, false);
        ControlFlow::Continue(())
    }
}

fn name(select: &mut Select, is_catalog: bool, is_result: bool) {
    // `t.*` holds `t.a` again.
    let stars: Vec<_> =
        select.projection.iter().filter(|item| is_star(item)).map(ToString::to_string).collect();
    let is_in_star = |column: &Expr| match column {
        Expr::CompoundIdentifier(names) => {
            stars.iter().any(|star| star == "*" || *star == format!("{}.*", names[0]))
        }
        Expr::Identifier(_) => stars.iter().any(|star| star == "*"),
        _ => false,
    };
    let mut seen = HashSet::new();
    for (index, item) in select.projection.iter_mut().enumerate() {
        let unique = |name: String| Ident::with_quote('"', format!("{name}{MARK}{index}"));
        match item {
            SelectItem::ExprWithAlias { alias, .. } if is_result && !seen.insert(folded(alias)) => {
                *alias = unique(folded(alias));
            }
            SelectItem::UnnamedExpr(expression) => {
                let own = postgres_name(expression).unwrap_or_else(|| "?column?".into());
                let is_renamed = is_catalog && column_of(expression).is_none();
                // DataFusion's name for a cast is that of its value.
                let value = uncast(expression);
                let key = if is_renamed { own.clone() } else { value.to_string().to_lowercase() };
                let alias = match !seen.insert(key) || is_in_star(value) {
                    true => unique(own),
                    // Such a name could hide a column from ORDER BY.
                    false if is_renamed && is_result && !matches!(value, Expr::Function(_)) => unique(own),
                    false if is_renamed => Ident::with_quote('"', own),
                    false => continue,
                };
                *item = SelectItem::ExprWithAlias { expr: take(expression), alias };
            }
            _ => {}
        }
    }
    if is_result {
        for item in &mut select.projection {
            if let SelectItem::ExprWithAlias { expr, .. } | SelectItem::UnnamedExpr(expr) = item {
                casts::show_name(expr);
            }
        }
    }
}

pub(super) fn is_star(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
}

fn uncast(expression: &Expr) -> &Expr {
    match bare(expression) {
        Expr::Cast { expr, .. } => uncast(expr),
        other => other,
    }
}

fn postgres_name(expression: &Expr) -> Option<String> {
    let of_type = |kind: String| type_named(&kind).map(|kind| kind.name().trim_start_matches('_').to_owned());
    Some(match bare(expression) {
        Expr::Function(function) => last_part(&function.name),
        Expr::Cast { expr, data_type, .. } => {
            postgres_name(expr).or_else(|| of_type(data_type.to_string()))?
        }
        Expr::TypedString(typed) => of_type(typed.data_type.to_string())?,
        Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|step| match step {
                AccessExpr::Dot(field) => postgres_name(field),
                AccessExpr::Subscript(_) => None,
            });
            field.or_else(|| postgres_name(root))?
        }
        Expr::Subquery(query) => match query.body.as_select()?.projection.first()? {
            SelectItem::ExprWithAlias { alias, .. } => folded(alias),
            SelectItem::UnnamedExpr(inner) => postgres_name(inner)?,
            _ => return None,
        },
        Expr::Array(_) => "array".into(),
        Expr::AtTimeZone { .. } => "timezone".into(),
        Expr::Case { .. } => "case".into(),
        Expr::Exists { .. } => "exists".into(),
        Expr::Extract { .. } => "extract".into(),
        Expr::Interval(_) => "interval".into(),
        Expr::Substring { .. } => "substring".into(),
        other => column_of(other)?,
    })
}
