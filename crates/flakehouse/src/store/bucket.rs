//! The handle on a bucket or folder.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, TimeDelta, Utc};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreScheme};
use url::Url;
use uuid::Uuid;

use super::Project;
use super::clouds;
use super::layout::{self, Layout};
use crate::Result;
use crate::sizes::MEMORY_BUDGET;

/// How far a long piece of work has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `"checking"`.
    pub stage: &'static str,
    /// The rows dealt with so far.
    pub done: u64,
    /// The rows in all, if known.
    pub total: Option<u64>,
}

/// A store that cannot be opened, understood or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum StoreError {
    #[error("{0:?} is not a folder or an s3://, gs:// or az:// URL")]
    Location(String),
    #[error("a project's name must not be empty, and takes at most 200 bytes once percent-encoded: {0:?}")]
    ProjectName(String),
    #[error("{path} is in store format {found}, and this Flakehouse knows formats up to {known}: upgrade it")]
    NewerFormat { path: String, found: u32, known: u32 },
    #[error("{path} is damaged: {source}; run `flakehouse check --repair`")]
    Manifest { path: String, source: serde_json::Error },
    #[error("cannot read {path}: {source}; `flakehouse check --repair` sets it aside")]
    File { path: String, source: parquet::errors::ParquetError },
    #[error("{path} is missing from the store; if that lasts, run `flakehouse check --repair`")]
    Missing { path: String, source: object_store::Error },
    #[error("other writers kept changing the project; nothing is lost, so run the command again")]
    Conflict,
    #[error("another compaction of this project started meanwhile; run the command again when it has ended")]
    Overtaken,
    #[error("{cause}. {advice}")]
    Credentials { cause: String, advice: &'static str },
    #[error("the bucket kept refusing {0} as a conflict, though nothing is there; run the command again")]
    NotStored(String),
    #[error(
        "the bucket refused {path} as a conflict, and seeing if it is there needs the get permission: {source}"
    )]
    Unverified { path: String, source: Box<object_store::Error> },
    #[error("{path} would take {bytes} bytes, and a bucket takes 5 GB in one piece; split the input")]
    TooLarge { path: String, bytes: u64 },
}

/// A bucket, a prefix in one, or a local folder that holds projects. Clones share everything.
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    folder: Option<PathBuf>,
    url: ObjectStoreUrl,
    memory_limit: Option<usize>,
    runtime: Arc<RuntimeEnv>,
    progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// How long a file stays after it has left a Delta log.
    pub(crate) retention: TimeDelta,
    /// By project, the commit whose Delta logs are known to be written.
    pub(super) caught_up: Arc<Mutex<HashMap<String, DateTime<Utc>>>>,
}

impl fmt::Debug for Store {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Store({})", self.objects)
    }
}

impl Store {
    /// Opens a local folder, or an `s3://`, `gs://` or `az://` URL with the credentials in that
    /// cloud's usual environment variables. Nothing is created until something is stored.
    pub fn open(location: &str) -> Result<Self> {
        let invalid = || StoreError::Location(location.into());
        if location.is_empty() {
            return Err(invalid().into());
        }
        if !location.contains("://") {
            return Self::local(location.as_ref());
        }
        let url = Url::parse(location).map_err(|_| invalid())?;
        let (scheme, prefix) = ObjectStoreScheme::parse(&url).map_err(|_| invalid())?;
        let objects: Arc<dyn ObjectStore> = match scheme {
            ObjectStoreScheme::Local => return Self::local(&url.to_file_path().map_err(|()| invalid())?),
            ObjectStoreScheme::AmazonS3 => Arc::new(clouds::amazon(url)?),
            ObjectStoreScheme::GoogleCloudStorage => Arc::new(clouds::google(url)?),
            ObjectStoreScheme::MicrosoftAzure => Arc::new(clouds::azure(url)?),
            _ => return Err(invalid().into()),
        };
        Ok(Self::at(location, Arc::new(PrefixStore::new(objects, prefix)), None))
    }

    /// Uses an object store that you built yourself. It must support [`object_store::PutMode::Create`].
    pub fn new(objects: Arc<dyn ObjectStore>) -> Self {
        Self::at(&format!("custom://{}", Uuid::new_v4()), objects, None)
    }

    fn local(folder: &std::path::Path) -> Result<Self> {
        // Object paths cannot hold `..` and listings resolve links, so the part that exists is resolved.
        let absolute = std::path::absolute(folder)?;
        let existing = absolute.ancestors().find(|path| path.exists()).unwrap_or(&absolute);
        let mut folder = existing.canonicalize()?;
        folder.extend(absolute.strip_prefix(existing).iter().flat_map(|rest| rest.components()));
        let location = folder.display().to_string();
        let prefix = Path::from_absolute_path(&folder).ok().filter(|_| existing.is_dir());
        let prefix = prefix.ok_or_else(|| StoreError::Location(location.clone()))?;
        Ok(Self::at(&location, Arc::new(PrefixStore::new(LocalFileSystem::new(), prefix)), Some(folder)))
    }

    fn at(location: &str, objects: Arc<dyn ObjectStore>, folder: Option<PathBuf>) -> Self {
        let url = ObjectStoreUrl::parse(format!("flakehouse://{}", hex::encode(location)));
        let url = url.expect("hex digits make a valid host");
        let (memory_limit, runtime, progress, caught_up) = Default::default();
        let store = Self {
            objects,
            folder,
            url,
            memory_limit,
            runtime,
            progress,
            retention: TimeDelta::hours(1),
            caught_up,
        };
        store.attach(&store.runtime);
        store
    }

    /// Opens the store that a plan's `flakehouse://` URL stands for, as a remote executor must.
    pub fn from_plan_url(url: &Url) -> Result<Self> {
        let location = url.host_str().and_then(|host| String::from_utf8(hex::decode(host).ok()?).ok());
        Self::open(&location.ok_or_else(|| StoreError::Location(url.to_string()))?)
    }

    /// Bounds the memory that queries and batch work share. Past it they spill to disk, or fail.
    pub fn with_memory_limit(mut self, bytes: usize) -> Result<Self> {
        self.memory_limit = Some(bytes);
        self.runtime =
            RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(bytes))).build_arc()?;
        self.attach(&self.runtime);
        Ok(self)
    }

    /// Has a compaction leave superseded files for this long, and not an hour, so that another engine's read can end.
    pub fn with_retention(self, retention: TimeDelta) -> Self {
        Self { retention, ..self }
    }

    /// Has `listener` told how imports, refreshes and compactions proceed.
    pub fn with_progress(mut self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(listener));
        self
    }

    /// The project of this name. It exists once something is stored in it.
    pub fn project(&self, name: &str) -> Result<Project> {
        Ok(Project { store: self.clone(), layout: Layout::new(name)? })
    }

    /// The names of the projects in the store, sorted.
    pub async fn projects(&self) -> Result<Vec<String>> {
        let list = |root: &str| {
            let root = Path::from(root);
            async move { self.objects.list_with_delimiter(Some(&root)).await }
        };
        let listings = futures::future::try_join_all(layout::ROOTS.map(list)).await?;
        let folders = listings.iter().flat_map(|listing| &listing.common_prefixes);
        let names: std::collections::BTreeSet<_> = folders.filter_map(layout::project_of).collect();
        Ok(names.into_iter().collect())
    }

    /// The underlying objects, with paths relative to the store's root.
    pub fn objects(&self) -> &Arc<dyn ObjectStore> {
        &self.objects
    }

    /// What [`Self::open`] takes to open this store from any working folder, unless you built its objects.
    pub fn location(&self) -> Option<String> {
        let url: &Url = self.url.as_ref();
        String::from_utf8(hex::decode(url.host_str()?).ok()?)
            .ok()
            .filter(|location| !location.starts_with("custom://"))
    }

    /// What another program takes for this `path`.
    pub(super) fn address_of(&self, path: &Path) -> Option<String> {
        let location = self.location()?;
        Some(match self.folder() {
            Some(folder) => folder.join(path.as_ref()).display().to_string(),
            None => format!("{}/{path}", location.trim_end_matches('/')),
        })
    }

    /// The folder of a local store.
    pub(crate) fn folder(&self) -> Option<&std::path::Path> {
        self.folder.as_deref()
    }

    pub(crate) async fn list(&self, prefix: &Path) -> Result<Vec<ObjectMeta>> {
        Ok(self.objects.list(Some(prefix)).try_collect().await?)
    }

    /// Returns how many objects there were. Another process may have been first.
    pub(crate) async fn remove(&self, paths: Vec<Path>) -> Result<usize> {
        let count = paths.len();
        let mut outcomes = self.objects.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(count)
    }

    pub(crate) fn attach(&self, runtime: &RuntimeEnv) {
        runtime.register_object_store(self.url.as_ref(), self.objects.clone());
    }

    pub(crate) fn url(&self) -> &ObjectStoreUrl {
        &self.url
    }

    /// The memory pool and temporary files that the store's sessions share, for a context of your own.
    pub fn runtime(&self) -> &Arc<RuntimeEnv> {
        &self.runtime
    }

    /// The memory that batch work plans for.
    pub(crate) fn memory_budget(&self) -> usize {
        self.memory_limit.unwrap_or(MEMORY_BUDGET)
    }

    pub(crate) fn reader(&self) -> super::Reader {
        super::Reader::new(self.objects().clone(), self.memory_budget())
    }

    pub(crate) fn report(&self, stage: &'static str, done: u64, total: Option<u64>) {
        if let Some(listener) = &self.progress {
            listener(Progress { stage, done, total });
        }
    }
}
