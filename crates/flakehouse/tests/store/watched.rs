//! An object store that logs each request, and can fail one, lose its reply, or hold it up.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

pub(crate) enum Fault {
    /// The request fails and has no effect.
    Refused,
    /// A write has no effect, and is answered as if its path were taken. S3 does that.
    FalseConflict,
    /// The connection breaks while the request is being sent.
    HungUp,
    /// The request takes effect, and then fails.
    ReplyLost,
    /// The request takes effect, and the client sends it again by itself.
    SentTwice,
    /// Another process does this just before the request.
    Preceded(BoxFuture<'static, ()>),
}

type Rival = Arc<dyn Fn(&str) -> BoxFuture<'static, ()> + Send + Sync>;

#[derive(Default)]
struct State {
    requests: Vec<String>,
    fault: Option<(usize, Fault)>,
    rival: Option<Rival>,
}

#[derive(Clone)]
pub(crate) struct Watched {
    inner: Arc<InMemory>,
    state: Arc<Mutex<State>>,
}

impl Watched {
    pub(crate) fn new(inner: Arc<InMemory>) -> Self {
        Self { inner, state: Arc::default() }
    }

    /// Has `fault` strike the request of this number, counted from 0.
    pub(crate) fn strike(self, request: usize, fault: Fault) -> Self {
        self.state.lock().unwrap().fault = Some((request, fault));
        self
    }

    /// Has `rival` see each request, and act before it.
    pub(crate) fn beside(
        self,
        rival: impl Fn(&str) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) -> Self {
        self.state.lock().unwrap().rival = Some(Arc::new(rival));
        self
    }

    pub(crate) fn store(&self) -> flakehouse::Store {
        crate::support::unretained(flakehouse::Store::new(Arc::new(self.clone())))
    }

    /// Each request so far, as its verb and path.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }

    async fn request<T, F: Future<Output = Result<T>>>(
        &self,
        line: String,
        send: impl Fn() -> F,
    ) -> Result<T> {
        let rival = self.state.lock().unwrap().rival.clone();
        if let Some(rival) = rival {
            rival(&line).await;
        }
        let fault = {
            let mut state = self.state.lock().unwrap();
            let number = state.requests.len();
            state.requests.push(line.clone());
            state.fault.take_if(|(at, _)| *at == number)
        };
        let failure = || Error::Generic { store: "watched", source: format!("{line} failed").into() };
        match fault.map(|(_, fault)| fault) {
            Some(Fault::Refused) => return Err(failure()),
            Some(Fault::FalseConflict) => {
                return Err(Error::AlreadyExists { path: line.clone(), source: "409".into() });
            }
            Some(Fault::HungUp) => {
                let source = std::io::Error::from(std::io::ErrorKind::BrokenPipe).into();
                return Err(Error::Generic { store: "watched", source });
            }
            Some(Fault::ReplyLost) => return send().await.and_then(|_| Err(failure())),
            Some(Fault::SentTwice) => drop(send().await),
            Some(Fault::Preceded(rival)) => rival.await,
            None => {}
        }
        send().await
    }
}

impl fmt::Debug for Watched {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Display for Watched {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Watched")
    }
}

#[async_trait]
impl ObjectStore for Watched {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.request(format!("put {path}"), || self.inner.put_opts(path, payload.clone(), options.clone()))
            .await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.request(format!("put {path}"), || self.inner.put_multipart_opts(path, options.clone())).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.request(format!("get {path}"), || self.inner.get_opts(path, options.clone())).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = move |path: Path| {
            let this = this.clone();
            async move { this.request(format!("delete {path}"), || this.inner.delete(&path)).await.map(|()| path) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, prefix) = (self.clone(), prefix.cloned().unwrap_or_default());
        let listing = async move {
            let send = || this.inner.list(Some(&prefix)).try_collect::<Vec<_>>();
            this.request(format!("list {prefix}"), send).await
        };
        stream::once(listing).map_ok(|objects| stream::iter(objects).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let line = format!("list {}", prefix.cloned().unwrap_or_default());
        self.request(line, || self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.request(format!("copy {from}"), || self.inner.copy_opts(from, to, options.clone())).await
    }
}
