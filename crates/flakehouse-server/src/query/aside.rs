//! Queries that may read the whole history, and that no page waits long for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{Encoding, Reading, Rows};
use crate::app::App;
use crate::problem::Problem;

/// How long an answer may stand in for a newer one.
const MAX_AGE: Duration = Duration::from_secs(60 * 60);
/// A query runs again after a commit, but not before so many times its own length have passed.
const REST: u32 = 10;
const BYTES: u64 = 32 << 20;

/// The project, the query and its arguments.
type Key = (String, String, Vec<(String, String)>);

#[derive(Clone)]
struct Answered {
    rows: Result<Rows, Problem>,
    version: u64,
    rests_until: Instant,
}

pub(crate) struct Aside {
    answers: moka::sync::Cache<Key, Answered>,
    running: moka::sync::Cache<Key, Shared<BoxFuture<'static, Answered>>>,
    /// They take turns, and so leave the other places for queries free.
    turn: Arc<Semaphore>,
}

impl Aside {
    pub(crate) fn new() -> Self {
        let weight = |_: &Key, last: &Answered| {
            u32::try_from(1024 + last.rows.as_ref().map_or(0, |rows| rows.body.len())).unwrap_or(u32::MAX)
        };
        let answers =
            moka::sync::Cache::builder().max_capacity(BYTES).weigher(weight).time_to_live(MAX_AGE).build();
        Self { answers, running: moka::sync::Cache::new(64), turn: Semaphore::new(1).into() }
    }
}

impl App {
    /// The named query's present answer, if it comes within the `patience`, and else its last one.
    pub(crate) async fn query_aside(
        &self,
        reading: &Reading,
        query: &str,
        arguments: Vec<(String, String)>,
        patience: Duration,
    ) -> Result<Option<Rows>, Problem> {
        let (key, version) =
            ((reading.project.name().into(), query.into(), arguments), reading.version(self).await?);
        let last = self.aside.answers.get(&key);
        if let Some(last) = last
            .clone()
            .filter(|last| last.version == version && last.rows.is_ok() || Instant::now() < last.rests_until)
        {
            return last.rows.map(Some);
        }
        let running = self.aside.running.get_with_by_ref(&key, || {
            let running = self.clone().run_aside(reading.clone(), key.clone(), version).boxed().shared();
            tokio::spawn(running.clone());
            running
        });
        timeout(patience, running).await.ok().or(last).map(|answer| answer.rows).transpose()
    }

    async fn run_aside(self, reading: Reading, key: Key, version: u64) -> Answered {
        let _turn = self.aside.turn.acquire().await;
        let began = Instant::now();
        let rows = self.query(&reading, &key.1, key.2.clone(), self.first_page(), Encoding::Json).await;
        // A quick one costs no more than a page.
        let rests_until = Instant::now() + REST * began.elapsed().saturating_sub(Duration::from_secs(1));
        let answered = Answered { rows, version, rests_until };
        self.aside.answers.insert(key.clone(), answered.clone());
        self.aside.running.invalidate(&key);
        answered
    }
}
