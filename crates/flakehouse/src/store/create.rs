//! Creating an object only if its path is free, which all of the store's guarantees rest on.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use object_store::path::Path;
use object_store::{Error as ObjectError, ObjectStoreExt, PutMode, PutPayload};
use tokio::io::AsyncWriteExt;
use uuid::Uuid;

use super::layout::STAGING;
use super::{Store, StoreError};
use crate::Result;

/// What every cloud takes in one request. No multipart upload can be made conditional on them all.
const LARGEST: u64 = 5_000_000_000;
const BLOCK_BYTES: u64 = 1 << 20;
/// The pauses between tries double from this one, to about 3 s in all.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const TRIES: u32 = 8;

impl Store {
    /// Stores an object, whole and durably, unless the path is taken.
    ///
    /// `true` means that `content` is now at the path. `false` means that an object was seen there,
    /// which may be this very one if an answer was lost. After an error it may or may not be stored.
    pub async fn create(&self, path: &Path, mut content: impl Read + Seek + Send) -> Result<bool> {
        let bytes = content.seek(SeekFrom::End(0))?;
        content.rewind()?;
        if let Some(folder) = self.folder() {
            return self.create_file(folder, path, content).await;
        }
        if bytes > LARGEST {
            return Err(StoreError::TooLarge { path: path.to_string(), bytes }.into());
        }
        let mut whole = Vec::with_capacity(bytes as usize);
        content.read_to_end(&mut whole)?;
        let payload = PutPayload::from(whole);
        self.claim(path, || self.objects().put_opts(path, payload.clone(), PutMode::Create.into())).await
    }

    /// The local back end never syncs, so the file is synced under a passing name and then linked.
    async fn create_file(&self, folder: &std::path::Path, path: &Path, content: impl Read) -> Result<bool> {
        let staged = Path::from_iter([STAGING, &Uuid::new_v4().to_string()]);
        let created = async {
            tokio::fs::create_dir_all(folder.join(STAGING)).await?;
            write_synced(folder.join(staged.as_ref()), content).await?;
            self.claim(path, || self.objects().copy_if_not_exists(&staged, path)).await
        };
        let created = created.await;
        // A compaction removes what this leaves behind.
        self.objects().delete(&staged).await.ok();
        let created = created?;
        if cfg!(unix) {
            for parent in folder.join(path.as_ref()).ancestors().skip(1).take(path.parts().count() + 1) {
                tokio::fs::File::open(parent).await?.sync_all().await?;
            }
        }
        Ok(created)
    }

    /// Sends a conditional request until it succeeds or the path is seen to be taken.
    ///
    /// A refusal proves nothing. S3 answers 409 with nothing stored when two operations meet on a key,
    /// and object_store calls that `AlreadyExists`; it calls Azure's 412 `Precondition`.
    async fn claim<T, F>(&self, path: &Path, send: impl Fn() -> F) -> Result<bool>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let mut failure = StoreError::NotStored(path.to_string());
        for tried in 0..TRIES {
            if tried > 0 {
                tokio::time::sleep(FIRST_PAUSE * (1 << (tried - 1))).await;
            }
            match send().await {
                Ok(_) => return Ok(true),
                Err(ObjectError::AlreadyExists { .. } | ObjectError::Precondition { .. }) => {}
                Err(error) => return Err(error.into()),
            }
            failure = match self.objects().head(path).await {
                Ok(_) => return Ok(false),
                Err(ObjectError::NotFound { .. }) => StoreError::NotStored(path.to_string()),
                // S3 also says this of a missing object, to whoever may not list.
                Err(source @ ObjectError::PermissionDenied { .. }) => {
                    StoreError::Unverified { path: path.to_string(), source: source.into() }
                }
                Err(error) => return Err(error.into()),
            };
        }
        Err(failure.into())
    }
}

async fn write_synced(path: PathBuf, mut content: impl Read) -> std::io::Result<()> {
    let (mut file, mut block) = (tokio::fs::File::create_new(path).await?, Vec::new());
    while content.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
        file.write_all(&block).await?;
        block.clear();
    }
    // Only this reports a failure of the last write.
    file.flush().await?;
    file.sync_all().await
}
