//! What every command works with: the store, the project, and the progress bar.

use std::time::{Duration, Instant};

use anyhow::Result;
use flakehouse::render::rows_as;
use flakehouse::{Progress, Project, Queries, Store, restarting};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::options::Options;

/// Work that ends sooner shows no bar.
const QUIET: Duration = Duration::from_millis(500);

pub(crate) struct App {
    pub(crate) options: Options,
    /// The store's folder or URL, as given.
    pub(crate) location: String,
    pub(crate) store: Store,
    pub(crate) project: Project,
    /// Drawn on standard error, and only on a terminal.
    pub(crate) bar: ProgressBar,
}

impl App {
    pub(crate) fn new(location: String, options: Options) -> Result<Self> {
        let style = ProgressStyle::with_template("{msg:9} {wide_bar} {human_pos} {elapsed}")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        let (shown, started) = (bar.clone(), Instant::now());
        let mut store =
            Store::open(&location)?.with_progress(move |Progress { stage, done, total, .. }| {
                if started.elapsed() > QUIET {
                    shown.set_message(stage);
                    shown.update(|state| {
                        state.set_len(total.unwrap_or(u64::MAX));
                        state.set_pos(done);
                    });
                }
            });
        if let Some(limit) = options.memory_limit {
            store = store.with_memory_limit(usize::try_from(limit.as_u64())?)?;
        }
        let project = store.project(options.project.as_deref().unwrap_or("default"))?;
        Ok(Self { options, location, store, project, bar })
    }

    pub(crate) fn queries(&self) -> Result<Queries> {
        let built_in = Queries::built_in();
        Ok(match &self.options.queries {
            Some(folder) => built_in.with_folder(folder)?,
            None => built_in,
        })
    }

    /// The rows of a named query on the project, as JSON objects.
    pub(crate) async fn rows(&self, name: &str, arguments: &[(&str, &str)]) -> Result<Vec<Value>> {
        let (queries, arguments) = (self.queries()?, owned(arguments));
        let query = queries.get(name)?;
        Ok(restarting(|| async {
            rows_as(self.project.session().await?.query(query, &arguments).await?).await
        })
        .await?)
    }
}

pub(crate) fn owned(arguments: &[(&str, &str)]) -> Vec<(String, String)> {
    arguments.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}
