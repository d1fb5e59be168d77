//! Formulas that views and named queries share. A view takes no arguments, so these are macros.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, MacroDefinition, Statement, TableAlias,
    TableFactor, VisitMut, VisitorMut, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::models::SQL;

struct Macro {
    parameters: Vec<String>,
    body: MacroDefinition,
}

static MACROS: LazyLock<HashMap<String, Macro>> = LazyLock::new(|| {
    let files = SQL.get_dir("macros").expect("the macros are compiled in").files();
    let statements = files.flat_map(|file| {
        Parser::parse_sql(&GenericDialect, file.contents_utf8().unwrap_or_default())
            .expect("the compiled-in macros parse")
    });
    let macros = statements.filter_map(|statement| match statement {
        Statement::CreateMacro { name, args, definition: body, .. } => {
            let parameters = args.into_iter().flatten().map(|argument| argument.name.value).collect();
            Some((name.to_string(), Macro { parameters, body }))
        }
        _ => None,
    });
    macros.collect()
});

/// Replaces each call of a macro by its body, so that a plan holds built-in functions only.
pub(crate) fn expand_macros(sql: &mut impl VisitMut) {
    let _ = sql.visit(&mut Expander);
}

/// The number that the macro `name` stands for.
pub(crate) fn constant(name: &str) -> usize {
    let number = MACROS[name].body.to_string().parse();
    number.expect("that macro is a whole number")
}

struct Expander;

impl VisitorMut for Expander {
    type Break = ();

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        if let Some(expansion) = expansion(expression) {
            *expression = enclosed(expansion);
        }
        ControlFlow::Continue(())
    }

    /// What a table macro becomes is visited next.
    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, args: Some(given), .. } = table
            && let Some(Macro { parameters, body: MacroDefinition::Table(body) }) =
                MACROS.get(&name.to_string().to_lowercase())
            && let Some(subquery) = substituted(body.clone(), parameters, &given.args)
        {
            let own = || TableAlias {
                explicit: true,
                name: Ident::new(name.to_string()),
                columns: Vec::new(),
                at: None,
            };
            let alias = Some(alias.take().unwrap_or_else(own));
            *table = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
        }
        ControlFlow::Continue(())
    }
}

/// A literal stays bare, so that it can be a frame's offset.
fn enclosed(expression: Expr) -> Expr {
    if matches!(expression, Expr::Value(_)) { expression } else { Expr::Nested(Box::new(expression)) }
}

fn expansion(call: &Expr) -> Option<Expr> {
    let Expr::Function(function) = call else { return None };
    let Macro { parameters, body: MacroDefinition::Expr(body) } =
        MACROS.get(&function.name.to_string().to_lowercase())?
    else {
        return None;
    };
    let FunctionArguments::List(list) = &function.args else { return None };
    let mut body = body.clone();
    expand_macros(&mut body);
    substituted(body, parameters, &list.args)
}

/// A call with the wrong arguments is left for the planner to refuse.
fn substituted<T: VisitMut>(mut body: T, parameters: &[String], given: &[FunctionArg]) -> Option<T> {
    let arguments = given.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    let arguments = arguments.collect::<Option<Vec<_>>>().filter(|given| given.len() == parameters.len())?;
    let _ = visit_expressions_mut(&mut body, |expression| {
        if let Expr::Identifier(name) = &expression
            && let Some(place) = parameters.iter().position(|parameter| *parameter == name.value)
        {
            *expression = enclosed(arguments[place].clone());
        }
        ControlFlow::<()>::Continue(())
    });
    Some(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_named_like_a_parameter_stays_itself() {
        let mut parser = Parser::new(&GenericDialect).try_with_sql("rate_spread(trials, hits + 1)").unwrap();
        let mut call = parser.parse_expr().unwrap();
        expand_macros(&mut call);
        assert!(call.to_string().contains("CAST((trials) AS DOUBLE) * ((hits + 1) - (trials))"), "{call}");
    }
}
