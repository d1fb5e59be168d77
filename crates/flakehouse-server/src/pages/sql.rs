//! Where a figure comes from: a query's text, and the files of `sql/` under it.

use std::ops::ControlFlow;

use axum::extract::Path;
use axum::response::Response;
use datafusion::sql::sqlparser::ast::{self, Visit as _, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use flakehouse::render::shell_word;
use flakehouse::{Query, view_sql};
use maud::{Markup, html};

use super::link::Link;
use super::parts::format::NONE;
use super::parts::layout::{Section, page};
use super::refusal::Refusal;
use super::visit::Visit;
use crate::mount::base_path;

pub(super) async fn list(visit: Visit) -> Response {
    let content = html! {
        div.heading { div {
            h1 { "SQL" }
            p.muted { "Every figure here comes from one of these queries. Each is also a command and an HTTP route." }
        } }
        section.panel { table.cards.top-aligned {
            thead { tr { th { "Query" } th { "What it gives" } } }
            tbody {
                @for query in visit.queries().iter().filter(|query| query.is_listed) {
                    tr {
                        td { a href=(visit.home.bare().at("sql").at(&query.name)) { code { (query.name) } } }
                        td.lead { (prose(&query.description)) }
                    }
                }
            }
        } }
    };
    page(&visit, Section::Queries, "SQL", content)
}

pub(super) async fn query(
    visit: Visit,
    Path((_, name)): Path<(String, String)>,
) -> Result<Response, Refusal> {
    let query =
        visit.queries().get(&name).map_err(|_| visit.missing(format!("There is no query “{name}”.")))?;
    let content = html! {
        div.heading { div { h1 { "Query " (query.name) } p.muted { (prose(&query.description)) } } }
        (usage(&visit, query))
        (source(&format!("queries/{name}.sql"), &query.sql))
    };
    Ok(page(&visit, Section::Queries, &format!("Query {name}"), content))
}

/// A file of `sql/` that no named query reads, such as the preview's.
pub(super) async fn view(visit: Visit) -> Result<Response, Refusal> {
    let name = visit.here.get("name").unwrap_or_default();
    let sql = view_sql(name).ok_or_else(|| visit.missing(format!("There is no view “{name}”.")))?;
    let content = html! { h1 { "View " (name) } (source(&format!("sql/{name}.sql"), sql)) };
    Ok(page(&visit, Section::Queries, &format!("View {name}"), content))
}

/// How to get the same rows outside the dashboard.
fn usage(visit: &Visit, query: &Query) -> Markup {
    let project = visit.project.name();
    let mut command = format!("--project {} query {}", shell_word(project), query.name);
    let (mut rows, mut is_whole) = (Link::to("/v1/projects").at(project).at("queries").at(&query.name), true);
    for parameter in &query.parameters {
        let name = &parameter.name;
        if let Some(value) = visit.here.get(name) {
            command = format!("{command} {}", shell_word(&format!("{name}={value}")));
            rows = rows.with(name, value);
        } else if parameter.required {
            (command, rows, is_whole) = (format!("{command} {name}=…"), rows.with(name, "VALUE"), false);
        }
    }
    let url = shell_word(&format!("{}{}", visit.address, &rows.to_string()[base_path().len()..]));
    // The bucket's name is not for everyone who has a token.
    let commands = match (visit.account(), visit.project.store().location()) {
        (Some(_), _) => format!(r#"curl -H "Authorization: Bearer $FLAKEHOUSE_TOKEN" {url}"#),
        (None, Some(store)) => format!("flakehouse --store {} {command}\ncurl {url}", shell_word(&store)),
        (None, None) => format!("curl {url}"),
    };
    html! {
        section.panel {
            header { h2 { "Run it" } @if is_whole { span.facts { a href=(rows) { "Rows as JSON" } a href=(rows.with("format", "csv")) { "Download CSV" } } } }
            div.body { pre.code { (commands) } }
            @if !query.parameters.is_empty() {
                table.cards {
                    thead { tr { th { "Parameter" } th { "Type" } th { "Value" } th { "Meaning" } } }
                    tbody {
                        @for parameter in &query.parameters {
                            @let value = visit.here.get(&parameter.name).or(parameter.default.as_deref());
                            tr {
                                td { code { "$" (parameter.name) } }
                                td.muted { (parameter.kind.as_str()) }
                                td { code.clip title=[value] { (value.unwrap_or(NONE)) } }
                                td.lead { (prose(&parameter.help)) @if !parameter.choices.is_empty() { small { (parameter.choices.join(", ")) } } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn source(file: &str, sql: &str) -> Markup {
    let views = views_under(sql);
    html! {
        section.panel { header { h2 { (file) } } div.body { (code(sql)) } }
        @if !views.is_empty() {
            section.panel {
                header { div {
                    h2 { "What it reads" }
                    p { "The files that define the metrics, nearest first. A refresh stores the rows of those marked @materialize." }
                } }
                @for (name, sql) in views {
                    details.source { summary { code { "sql/" (name) ".sql" } } div.body { (code(sql)) } }
                }
            }
        }
    }
}

fn code(sql: &str) -> Markup {
    html! {
        pre.code {
            @for line in sql.trim_end().split_inclusive('\n') {
                @if line.trim_start().starts_with("--") { span.comment { (line) } } @else { (line) }
            }
        }
    }
}

/// A comment's text, in which backticks mark code.
fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// The files of `sql/` that a statement reads, directly or not, each with its text.
fn views_under(sql: &str) -> Vec<(String, &'static str)> {
    let (mut views, mut tables, mut opened) = (Vec::<(String, &str)>::new(), tables_in(sql), 0);
    loop {
        for (name, sql) in tables.iter().filter_map(|table| flakehouse::sql_file(table)) {
            if views.iter().all(|(known, _)| known != name) {
                views.push((name.into(), sql));
            }
        }
        let Some((_, sql)) = views.get(opened) else { return views };
        (tables, opened) = (tables_in(sql), opened + 1);
    }
}

fn tables_in(sql: &str) -> Vec<String> {
    #[derive(Default)]
    struct Names {
        read: Vec<String>,
        /// The statement's own CTEs, which hide a view of the same name.
        defined: Vec<String>,
    }
    impl Visitor for Names {
        type Break = ();

        fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
            let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
            self.defined.extend(ctes.map(|cte| cte.alias.name.value.to_lowercase()));
            ControlFlow::Continue(())
        }

        fn pre_visit_relation(&mut self, relation: &ast::ObjectName) -> ControlFlow<()> {
            let name =
                relation.0.last().and_then(|part| part.as_ident()).map(|name| name.value.to_lowercase());
            self.read.extend(name.filter(|name| !self.defined.contains(name)));
            ControlFlow::Continue(())
        }
    }
    let mut names = Names::default();
    let _ = Parser::parse_sql(&GenericDialect, sql).unwrap_or_default().visit(&mut names);
    names.read
}

#[cfg(test)]
mod tests {
    fn views(sql: &str) -> Vec<String> {
        super::views_under(sql).into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn a_stored_table_leads_to_the_view_that_defines_its_score() {
        let found = views("SELECT flaky_score FROM case_scores");
        assert_eq!(found[0], "case_scores");
        assert!(found.contains(&"score_history".into()), "{found:?}");
    }

    #[test]
    fn a_cte_is_not_taken_for_the_view_of_its_name() {
        assert_eq!(views("WITH launches AS (SELECT * FROM settings) SELECT * FROM launches"), ["settings"]);
    }
}
