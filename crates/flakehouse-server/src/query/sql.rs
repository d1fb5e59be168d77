//! SQL that a caller wrote.

use datafusion::common::ParamValues;
use datafusion::sql::parser::{DFParser, Statement};
use flakehouse::serving::{Refusal, plan, screen};
use flakehouse::{Projects, restarting};

use super::{Encoding, Page, Rows};
use crate::app::App;
use crate::problem::Problem;

impl App {
    /// Runs one read-only statement over `projects`, which the caller must see, under the limits.
    pub(crate) async fn sql(
        &self,
        projects: Projects,
        sql: String,
        values: Option<ParamValues>,
        page: Page,
        encoding: Encoding,
    ) -> Result<Rows, Problem> {
        screen::length(&sql)?;
        let app = self.clone();
        self.limited(|guard| async move {
            let Ok([statement]) = <[_; 1]>::try_from(Vec::from(DFParser::parse_sql(&sql)?)) else {
                return Err(Problem::invalid_sql("send exactly one statement"));
            };
            screened(&statement)?;
            let read = || async {
                let session =
                    app.runner.store.session(projects.clone()).await?.with_queries(&app.config.queries);
                session.prepare(&statement).await?;
                let mut frame = plan(session.context(), statement.clone(), &guard).await?;
                if let Some(values) = values.clone() {
                    frame = frame.with_param_values(values)?;
                }
                Rows::read(page, frame, &guard, encoding).await
            };
            Ok(restarting(read).await?)
        })
        .await
    }
}

fn screened(statement: &Statement) -> Result<(), Refusal> {
    match statement {
        Statement::Statement(statement) => screen::reading(statement).and_then(|()| screen::size(statement)),
        Statement::Explain(explain) => screened(&explain.statement),
        _ => Err(screen::read_only()),
    }
}
