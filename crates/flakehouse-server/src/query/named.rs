//! Named queries and the settings preview, for the routes and the pages alike.

use std::sync::Arc;

use datafusion::prelude::DataFrame;
use flakehouse::limits::Guard;
use flakehouse::{Project, Session, restarting};
use tokio::sync::{Mutex, OnceCell};

use super::cache::Key;
use super::{Encoding, Page, Rows};
use crate::app::App;
use crate::problem::Problem;

/// The queries that need the blame of all failures, and would leave a core idle until they are planned.
const SLOW_TO_PLAN: [&str; 2] = ["fix_first", "owners"];

/// One look at a project, which the queries of one request share, so that each file is fetched once.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) project: Project,
    /// Whether several queries are to come.
    is_page: bool,
    version: Arc<OnceCell<u64>>,
    session: Arc<Mutex<Option<Session>>>,
}

impl Reading {
    /// A `project` comes from [`Caller::project`](crate::access::Caller::project), which checks access.
    pub(crate) fn of(project: Project) -> Self {
        Self { project, is_page: false, version: Arc::default(), session: Arc::default() }
    }

    pub(crate) fn for_page(self) -> Self {
        Self { is_page: true, ..self }
    }

    pub(crate) async fn version(&self, app: &App) -> Result<u64, Problem> {
        self.version.get_or_try_init(|| app.cache.version(self.project.clone())).await.copied()
    }

    async fn session(&self, app: &App) -> flakehouse::Result<Session> {
        let mut shared = self.session.lock().await;
        if let Some(session) = &*shared {
            return Ok(session.clone());
        }
        let session =
            app.runner.store.project(self.project.name())?.session().await?.with_queries(&app.config.queries);
        if self.is_page {
            session.prefetch().await?;
        }
        Ok(shared.insert(session).clone())
    }
}

impl App {
    /// The largest page that the limits allow.
    pub(crate) fn first_page(&self) -> Page {
        Page { offset: 0, size: self.config.limits.rows, counts: false }
    }

    /// Runs the named `query` under the limits, or answers from the cache. [`Rows::parse`] reads JSON.
    pub(crate) async fn query(
        &self,
        reading: &Reading,
        query: &str,
        arguments: Vec<(String, String)>,
        page: Page,
        encoding: Encoding,
    ) -> Result<Rows, Problem> {
        let query = self.config.queries.get(query)?.name.clone();
        let (project, version) = (reading.project.name().into(), reading.version(self).await?);
        let key = Key { project, version, query, arguments, page, encoding };
        let reading = reading.clone();
        self.cached(key, |app, key| async move {
            app.limited(|guard| app.clone().run_named(reading, key, guard)).await
        })
        .await
    }

    async fn run_named(self, reading: Reading, key: Key, guard: Guard) -> Result<Rows, Problem> {
        let query = self.config.queries.get(&key.query)?;
        let read = || async {
            let session = reading.session(&self).await?;
            let _blaming = match reading.is_page && SLOW_TO_PLAN.contains(&key.query.as_str()) {
                true => Some(flakehouse::serving::blame_ahead(&session, &guard).await?),
                false => None,
            };
            let (state, plan) = session.query(query, &key.arguments).await?.into_parts();
            let rows = Rows::read(
                key.page,
                DataFrame::new(flakehouse::serving::guarded(state, &guard), plan),
                &guard,
                key.encoding,
            )
            .await;
            if rows.as_ref().is_err_and(flakehouse::Error::is_stale) {
                reading.session.lock().await.take();
            }
            rows
        };
        Ok(restarting(read).await?)
    }

    /// All the cases whose flag or defect `changes` to the settings would change. It changes nothing.
    pub(crate) async fn preview(
        &self,
        project: &Project,
        changes: Vec<(String, String)>,
        encoding: Encoding,
    ) -> Result<Rows, Problem> {
        let project = self.runner.store.project(project.name())?;
        let replaying = self.runner.replaying.clone();
        self.limited(|_| async move {
            let _turn = replaying.lock().await;
            let rows = project.preview(&changes).await?;
            let total = Some(rows.num_rows());
            Ok(Rows::encode(rows.schema(), &[rows], usize::MAX, total, encoding)?)
        })
        .await
    }

    /// The gate's rows for some failures of a stored launch.
    pub(crate) async fn blame(
        &self,
        project: &Project,
        launch_id: String,
        failures: Vec<(String, String)>,
    ) -> Result<Rows, Problem> {
        let project = self.runner.store.project(project.name())?;
        self.limited(|_| async move {
            let rows = project.blame(&launch_id, &failures).await?;
            Ok(Rows::encode(rows.schema(), &[rows], usize::MAX, None, Encoding::Json)?)
        })
        .await
    }
}
