//! Opens the Parquet files that Flakehouse wrote, with as few requests as it takes.

use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::{DataType, Schema, SchemaRef};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use tempfile::SpooledTempFile;
use tokio::sync::OnceCell;

use super::manifest::Span;
use super::part::{Local, SPOOLED_BYTES};
use super::writer::SPAN_KEY;
use super::{Part, StoreError};
use crate::sizes::WHOLE_BYTES;
use crate::{Error, Result};

/// The most requests in flight while opening files.
pub(crate) const OPENING: usize = 16;
/// The end of a larger file, which mostly holds all of its footer.
const FOOTER_BYTES: u64 = 256 << 10;
/// What one reader keeps of the files that it has fetched.
const CACHE_BYTES: u64 = 64 << 20;

/// Fetches each file once, however many scans read it. Clones share what was fetched.
#[derive(Clone)]
pub(crate) struct Reader {
    objects: Arc<dyn ObjectStore>,
    files: Arc<Mutex<HashMap<Path, Arc<OnceCell<ParquetFile>>>>>,
    cached: Arc<AtomicU64>,
    /// The memory that its reads may plan for.
    pub(crate) budget: usize,
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Reader({})", self.objects)
    }
}

/// An open file. Clones share it.
#[derive(Clone)]
pub(crate) struct ParquetFile {
    pub(super) name: Arc<str>,
    pub(super) metadata: ArrowReaderMetadata,
    bytes: u64,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Whole(Local),
    Remote(Arc<Remote>),
}

struct Remote {
    objects: Arc<dyn ObjectStore>,
    path: Path,
    bytes: u64,
    ranges: Mutex<HashMap<Range<u64>, Arc<OnceCell<Bytes>>>>,
    cached: Arc<AtomicU64>,
}

fn has_room(cached: &AtomicU64, bytes: u64) -> bool {
    let grown = |held| Some(held + bytes).filter(|&held| held <= CACHE_BYTES);
    cached.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grown).is_ok()
}

/// The place that all who want `key` share, or one's own if nothing more can be kept.
fn place<K: std::hash::Hash + Eq + Clone, V>(
    places: &Mutex<HashMap<K, Arc<OnceCell<V>>>>,
    key: &K,
    keep: impl FnOnce() -> bool,
) -> Arc<OnceCell<V>> {
    let mut places = places.lock().unwrap_or_else(PoisonError::into_inner);
    match places.get(key) {
        Some(place) => place.clone(),
        None if keep() => places.entry(key.clone()).or_default().clone(),
        None => Arc::default(),
    }
}

impl Reader {
    pub(crate) fn new(objects: Arc<dyn ObjectStore>, budget: usize) -> Self {
        Self { objects, files: Arc::default(), cached: Arc::default(), budget }
    }

    pub(crate) async fn open(&self, part: &Part) -> Result<ParquetFile> {
        if let Some(local) = &part.local {
            return ParquetFile::load(part, Source::Whole(local.clone())).await;
        }
        let weight = if part.bytes <= WHOLE_BYTES { part.bytes + (16 << 10) } else { FOOTER_BYTES };
        let file = place(&self.files, &part.path, || has_room(&self.cached, weight));
        file.get_or_try_init(|| self.fetch(part)).await.cloned()
    }

    pub(crate) async fn open_all(&self, parts: &[Part]) -> Result<Vec<ParquetFile>> {
        let opening: Vec<_> = parts.iter().map(|part| self.open(part)).collect();
        stream::iter(opening).buffered(OPENING).try_collect().await
    }

    /// The same bytes, as a file that is not stored yet.
    pub(crate) async fn copy(&self, part: &Part) -> Result<Part> {
        let (file, mut content) = (self.open(part).await?, SpooledTempFile::new(SPOOLED_BYTES));
        for start in (0..part.bytes).step_by(WHOLE_BYTES as usize) {
            content.write_all(&file.read(start..part.bytes.min(start + WHOLE_BYTES), false).await?)?;
        }
        Part::spooled(content, part.rows)
    }

    async fn fetch(&self, part: &Part) -> Result<ParquetFile> {
        let remote = Remote {
            objects: self.objects.clone(),
            path: part.path.clone(),
            bytes: part.bytes,
            ranges: Mutex::default(),
            cached: self.cached.clone(),
        };
        let source = match part.bytes {
            ..=WHOLE_BYTES => Source::Whole(Local::Memory(remote.get(None).await?)),
            _ => Source::Remote(Arc::new(remote)),
        };
        ParquetFile::load(part, source).await
    }
}

impl Remote {
    async fn get(&self, range: Option<Range<u64>>) -> Result<Bytes> {
        let changed =
            |size| damaged(self.path.as_ref(), format!("it has {size} bytes, and had {}", self.bytes));
        let is_range = range.is_some();
        match self.objects.get_opts(&self.path, GetOptions::new().with_range(range)).await {
            Ok(found) if found.meta.size == self.bytes => Ok(found.bytes().await?),
            Ok(found) => Err(changed(found.meta.size)),
            Err(source @ object_store::Error::NotFound { .. }) => {
                Err(StoreError::Missing { path: self.path.to_string(), source }.into())
            }
            // A range past the end of a file that was cut short fails like any other request.
            Err(error) if is_range => match self.objects.head(&self.path).await {
                Ok(found) if found.size != self.bytes => Err(changed(found.size)),
                _ => Err(error.into()),
            },
            Err(error) => Err(error.into()),
        }
    }
}

impl Source {
    async fn read(&self, range: Range<u64>, keep: bool) -> Result<Bytes> {
        match self {
            Self::Whole(local) => Ok(local.read(range)?),
            Self::Remote(remote) => {
                let fits = || keep && has_room(&remote.cached, range.end - range.start);
                let bytes = place(&remote.ranges, &range, fits);
                bytes.get_or_try_init(|| remote.get(Some(range.clone()))).await.cloned()
            }
        }
    }
}

impl ParquetFile {
    async fn load(part: &Part, source: Source) -> Result<Self> {
        let (name, bytes) = (part.path.as_ref(), part.bytes);
        let (mut footer, mut tail) = (ParquetMetaDataReader::new(), FOOTER_BYTES.min(bytes));
        loop {
            match footer.try_parse_sized(&source.read(bytes - tail..bytes, false).await?, bytes) {
                Err(ParquetError::NeedMoreData(more)) if (tail + 1..=bytes).contains(&(more as u64)) => {
                    tail = more as u64;
                }
                parsed => break parsed.map_err(|source| unreadable(name, source))?,
            }
        }
        let metadata = footer.finish().and_then(|footer| {
            let plain = ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new())?;
            ArrowReaderMetadata::try_new(plain.metadata().clone(), with_views(plain.schema()))
        });
        Ok(Self {
            metadata: metadata.map_err(|source| unreadable(name, source))?,
            name: name.into(),
            bytes,
            source,
        })
    }

    /// These bytes of the file. With `keep`, a later read of the same makes no request.
    pub(super) async fn read(&self, range: Range<u64>, keep: bool) -> Result<Bytes> {
        if range.start > range.end || range.end > self.bytes {
            return Err(damaged(&self.name, "its footer names bytes that it does not have"));
        }
        self.source.read(range, keep).await
    }

    pub(crate) fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows() as u64
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    /// What the file says it covers, if Flakehouse wrote it as a file of attempts.
    pub(crate) fn span(&self) -> Option<Span> {
        let entries = self.metadata.metadata().file_metadata().key_value_metadata()?;
        serde_json::from_str(entries.iter().find(|entry| entry.key == SPAN_KEY)?.value.as_ref()?).ok()
    }

    /// The error for a file whose content is not what it should be.
    pub(crate) fn damaged(&self, cause: impl ToString) -> Error {
        damaged(&self.name, cause)
    }
}

/// Has text and bytes read as views, which point into a page's dictionary and copy nothing.
pub(crate) fn with_views(schema: &Schema) -> ArrowReaderOptions {
    let fields = schema.fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 => Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View)),
        DataType::Binary => Arc::new(field.as_ref().clone().with_data_type(DataType::BinaryView)),
        _ => field.clone(),
    });
    ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
}

fn damaged(name: &str, cause: impl ToString) -> Error {
    unreadable(name, ParquetError::General(cause.to_string()))
}

fn unreadable(name: &str, source: ParquetError) -> Error {
    StoreError::File { path: name.into(), source }.into()
}
