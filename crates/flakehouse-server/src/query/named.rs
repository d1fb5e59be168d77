//! Named queries and the settings preview, for the routes and the pages alike.

use datafusion::prelude::DataFrame;
use flakehouse::limits::Guard;
use flakehouse::{Project, Projects, restarting};

use super::cache::Key;
use super::{Encoding, Page, Rows, guarded};
use crate::app::App;
use crate::problem::Problem;

impl App {
    /// The largest page that the limits allow.
    pub(crate) fn first_page(&self) -> Page {
        Page { offset: 0, size: self.config.limits.rows }
    }

    /// Runs the named `query` under the limits, or answers from the cache. [`Rows::parse`] reads JSON.
    /// A `project` comes from [`Caller::project`](crate::access::Caller::project), which checks access.
    pub(crate) async fn query(
        &self,
        project: &Project,
        query: &str,
        arguments: Vec<(String, String)>,
        page: Page,
        encoding: Encoding,
    ) -> Result<Rows, Problem> {
        let query = self.config.queries.get(query)?.name.clone();
        let version = self.cache.version(project.clone()).await?;
        let key = Key { project: project.name().into(), version, query, arguments, page, encoding };
        self.cached(
            key,
            |app, key| async move { app.limited(|guard| app.clone().run_named(key, guard)).await },
        )
        .await
    }

    async fn run_named(self, key: Key, guard: Guard) -> Result<Rows, Problem> {
        let query = self.config.queries.get(&key.query)?;
        let read = || async {
            let session = self.runner.store.session(Projects::Only(vec![key.project.clone()])).await?;
            let (state, plan) = session.query(query, &key.arguments).await?.into_parts();
            key.page.read(DataFrame::new(guarded(state, &guard), plan), &guard).await
        };
        let (schema, batches) = restarting(read).await?;
        Ok(Rows::encode(schema, &batches, key.page.size, key.encoding)?)
    }

    /// All the cases that `changes` to the settings would flag or clear. It changes nothing.
    pub(crate) async fn preview(
        &self,
        project: &Project,
        changes: Vec<(String, String)>,
        encoding: Encoding,
    ) -> Result<Rows, Problem> {
        let project = self.runner.store.project(project.name())?;
        self.limited(|_| async move {
            let rows = project.preview(&changes).await?;
            Ok(Rows::encode(rows.schema(), &[rows], usize::MAX, encoding)?)
        })
        .await
    }
}
