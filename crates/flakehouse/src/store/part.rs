//! One Parquet file, in the store or on its way there.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use tempfile::{SpooledData, SpooledTempFile};
use uuid::Uuid;

use super::Store;
use crate::Result;

/// A larger file waits on disk until it is stored.
pub(super) const SPOOLED_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    #[serde(with = "as_text")]
    pub(crate) path: Path,
    pub(crate) bytes: u64,
    pub(crate) rows: u64,
    /// What a Delta log says of its rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) statistics: Option<String>,
    /// The content, for as long as it is not stored. Such a file reads like any other.
    #[serde(skip)]
    pub(super) local: Option<Local>,
}

#[derive(Clone)]
pub(super) enum Local {
    Memory(Bytes),
    Disk(Arc<Mutex<File>>),
}

impl Part {
    pub(crate) fn stored(path: Path, bytes: u64, rows: u64) -> Self {
        Self { path, bytes, rows, statistics: None, local: None }
    }

    /// All that has been written to `content`.
    pub(super) fn spooled(mut content: SpooledTempFile, rows: u64) -> Result<Self> {
        let bytes = content.stream_position()?;
        let content = match content.into_inner() {
            SpooledData::InMemory(buffer) => Local::Memory(buffer.into_inner().into()),
            SpooledData::OnDisk(file) => Local::Disk(Arc::new(Mutex::new(file))),
        };
        Ok(Self::unsent(content, bytes, rows))
    }

    fn unsent(content: Local, bytes: u64, rows: u64) -> Self {
        Self {
            local: Some(content),
            ..Self::stored(format!("unsent-{}", Uuid::new_v4()).into(), bytes, rows)
        }
    }

    /// A file that is encoded already.
    pub(crate) fn received(content: Bytes, rows: u64) -> Self {
        let bytes = content.len() as u64;
        Self::unsent(Local::Memory(content), bytes, rows)
    }

    /// The content of a file that is not stored yet.
    pub(crate) fn content(&self) -> Option<std::io::Result<Bytes>> {
        self.local.as_ref().map(|local| local.read(0..self.bytes))
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.local.is_none()
    }

    /// Stores the file at `path`, unless it is stored. Returns false if an object was there already.
    pub(crate) async fn send(&mut self, store: &Store, path: Path) -> Result<bool> {
        let created = match &self.local {
            None => return Ok(false),
            Some(Local::Memory(bytes)) => store.create(&path, Cursor::new(bytes.clone())).await?,
            Some(Local::Disk(file)) => {
                let file = file.lock().unwrap_or_else(PoisonError::into_inner).try_clone()?;
                store.create(&path, file).await?
            }
        };
        (self.path, self.local) = (path, None);
        Ok(created)
    }
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Local {
    pub(super) fn read(&self, range: Range<u64>) -> std::io::Result<Bytes> {
        match self {
            Self::Memory(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Self::Disk(file) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.seek(SeekFrom::Start(range.start))?;
                file.read_exact(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

impl std::fmt::Debug for Local {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Local")
    }
}

mod as_text {
    use object_store::path::Path;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(path.as_ref())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Path, D::Error> {
        Path::parse(String::deserialize(input)?).map_err(D::Error::custom)
    }
}
