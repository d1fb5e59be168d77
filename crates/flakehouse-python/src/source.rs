//! What a connection points at.

use flakehouse::{Project, Projects, Queries, Result, Session, Store};

use crate::threads::PerProcess;

pub(crate) struct Source {
    location: String,
    /// Without one, SQL sees every project, and all else works on `default`.
    project: Option<String>,
    memory_limit: Option<usize>,
    pub(crate) queries: Queries,
    opened: PerProcess<Project>,
}

impl Source {
    pub(crate) fn open(
        location: String,
        project: Option<String>,
        memory_limit: Option<usize>,
        queries: Queries,
    ) -> Result<Self> {
        let source = Self { location, project, memory_limit, queries, opened: PerProcess::new() };
        source.project()?;
        Ok(source)
    }

    pub(crate) fn project(&self) -> Result<Project> {
        self.opened.get(|| {
            let store = self
                .memory_limit
                .into_iter()
                .try_fold(Store::open(&self.location)?, Store::with_memory_limit)?;
            store.project(self.project.as_deref().unwrap_or("default"))
        })
    }

    /// A session for SQL, on the store as it is now or as it would be under other `settings`.
    pub(crate) async fn session(&self, settings: &[(String, String)]) -> Result<Session> {
        let projects = self.project.clone().map_or(Projects::All, |name| Projects::Only(vec![name]));
        let session = match settings {
            [] => self.project()?.store().session(projects).await?,
            changes => self.project()?.store().session_under(projects, changes).await?,
        };
        Ok(session.with_queries(&self.queries))
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Source({})", self.location)
    }
}
