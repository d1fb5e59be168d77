//! The state that every request shares.

use std::ops::Deref;
use std::sync::Arc;

use flakehouse::{Decided, Decision, Project, Store};

use crate::access::{Caller, Keyring};
use crate::intake::Intake;
use crate::metrics::Metrics;
use crate::problem::Problem;
use crate::query::{Aside, Cache, Reading, Runner};
use crate::workers::Workers;
use crate::{Config, Mount, Role, ServeError};

/// The router's state. Clones share everything.
#[derive(Clone)]
pub(crate) struct App(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) config: Config,
    pub(crate) mount: Mount,
    pub(crate) keyring: Keyring,
    pub(crate) workers: Workers,
    pub(crate) runner: Runner,
    pub(crate) cache: Cache,
    pub(crate) aside: Aside,
    pub(crate) intake: Intake,
    pub(crate) metrics: Metrics,
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl App {
    pub(crate) async fn new(store: Store, config: Config, mount: Mount) -> Result<Self, ServeError> {
        Ok(Self(Arc::new(Shared {
            keyring: Keyring::load(&store).await?,
            workers: Workers::new(config.limits.queries).map_err(ServeError::Threads)?,
            runner: Runner::new(&store, config.limits)?,
            cache: Cache::new(),
            aside: Aside::new(),
            intake: Intake::new(),
            metrics: Metrics::new(),
            store,
            config,
            mount,
        })))
    }

    /// The store's projects that `caller` may see, sorted.
    pub(crate) async fn projects(&self, caller: &Caller) -> Result<Vec<String>, Problem> {
        let mut names = self.store.projects().await?;
        names.retain(|name| caller.sees(name));
        Ok(names)
    }

    /// A look at a project that exists. So does, before its first upload, one that the caller's token
    /// names, and `default` in an empty store.
    pub(crate) async fn reading(&self, caller: &Caller, name: &str) -> Result<Reading, Problem> {
        let reading = Reading::of(caller.project(self, name, Role::Viewer)?);
        if caller.is_made_for(name) || reading.version(self).await? > 0 {
            return Ok(reading);
        }
        let names = self.projects(caller).await?;
        match &names[..] {
            _ if names.iter().any(|known| known == name) => Ok(reading),
            [] if name == "default" => Ok(reading),
            [] => Err(Problem::not_found(format!("there is no project {name:?}; its first upload makes it"))),
            _ => Err(Problem::not_found(format!(
                "there is no project {name:?}; the projects are {}",
                names.join(", ")
            ))),
        }
    }

    /// The project `name`, if it exists and the caller has `role` in it.
    pub(crate) async fn existing(&self, caller: &Caller, name: &str, role: Role) -> Result<Project, Problem> {
        let project = caller.project(self, name, role)?;
        self.reading(caller, name).await.map(|_| project)
    }

    /// Takes a decision in the name of `caller`, who must be an editor of `project`.
    pub(crate) async fn decide(
        &self,
        caller: &Caller,
        project: &str,
        decision: Decision,
        note: Option<String>,
    ) -> Result<Decided, Problem> {
        let (project, signature) =
            (self.existing(caller, project, Role::Editor).await?, caller.signature(note));
        self.workers.finish(async move { Ok(project.decide(&decision, &signature).await?) }).await
    }
}
