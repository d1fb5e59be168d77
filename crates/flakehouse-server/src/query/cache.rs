//! Answers to named queries, keyed on the project's version so that no refresh leaves one stale.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use flakehouse::Project;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::{Encoding, Page, Rows};
use crate::app::App;
use crate::problem::Problem;
use crate::shared_check::SharedCheck;

const BYTES: u64 = 128 << 20;
/// A team's own query may call `now()`, whose answer changes with no new version.
const MAX_AGE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) project: String,
    pub(super) version: u64,
    pub(super) query: String,
    pub(super) arguments: Vec<(String, String)>,
    pub(super) page: Page,
    pub(super) encoding: Encoding,
}

type Pending = Shared<BoxFuture<'static, Result<Rows, Problem>>>;

pub(crate) struct Cache {
    versions: moka::sync::Cache<String, Arc<SharedCheck<u64>>>,
    answers: moka::sync::Cache<Key, Rows>,
    /// After a refresh every caller misses at once, and they wait for one query.
    pending: Mutex<HashMap<Key, Pending>>,
}

impl Cache {
    pub(crate) fn new() -> Self {
        let weight = |key: &Key, rows: &Rows| {
            let arguments: usize = key.arguments.iter().map(|(name, value)| name.len() + value.len()).sum();
            u32::try_from(1024 + arguments + rows.body.len()).unwrap_or(u32::MAX)
        };
        let answers = moka::sync::Cache::builder().max_capacity(BYTES).weigher(weight).time_to_live(MAX_AGE);
        Self { versions: moka::sync::Cache::new(10_000), answers: answers.build(), pending: Mutex::default() }
    }

    /// The project's version at some moment after this call began.
    pub(super) async fn version(&self, project: Project) -> Result<u64, Problem> {
        let check = self.versions.get_with_by_ref(project.name(), || SharedCheck::new(0));
        check.run(|seen| async move { Ok(project.version(seen).await?) }).await
    }
}

impl App {
    /// The remembered answer for `key`, or else that of `compute`.
    pub(super) async fn cached<F>(
        &self,
        key: Key,
        compute: impl FnOnce(Self, Key) -> F + Send + 'static,
    ) -> Result<Rows, Problem>
    where
        F: Future<Output = Result<Rows, Problem>> + Send + 'static,
    {
        if let Some(rows) = self.cache.answers.get(&key) {
            self.metrics.cache_hits.inc();
            return Ok(rows);
        }
        let start = |key: &Key| {
            let (app, key) = (self.clone(), key.clone());
            let task = tokio::spawn(async move {
                let rows = compute(app.clone(), key.clone()).await;
                if let Ok(rows) = &rows {
                    app.cache.answers.insert(key.clone(), rows.clone());
                }
                app.cache.pending.lock().unwrap_or_else(PoisonError::into_inner).remove(&key);
                rows
            });
            async { task.await? }.boxed().shared()
        };
        let pending = {
            let mut pending = self.cache.pending.lock().unwrap_or_else(PoisonError::into_inner);
            pending.entry(key).or_insert_with_key(start).clone()
        };
        pending.await
    }
}
