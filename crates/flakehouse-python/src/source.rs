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

    /// Says so if nothing was ever stored in the project, or with `for_sql` in any that SQL sees.
    pub(crate) async fn emptiness(&self, for_sql: bool) -> Result<Option<String>> {
        let project = self.project()?;
        if project.version(0).await? > 0 {
            return Ok(None);
        }
        // Credentials for one project may not list the others.
        let known = project.store().projects().await.unwrap_or_default();
        let (name, store) = (project.name(), &self.location);
        if known.is_empty() {
            return Ok(Some(format!("the store {store} has no results yet")));
        }
        let is_filled = for_sql && self.project.is_none() || known.iter().any(|known| known == name);
        Ok((!is_filled).then(|| format!("{store} has no project {name:?}; it has {}", known.join(", "))))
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
