//! Writes what a scan reads into a new file, in bounded memory.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;

use super::Files;
use crate::Result;
use crate::schema::ATTEMPTS;
use crate::store::manifest::Span;
use crate::store::writer::{AttemptsWriter, ParquetWriter};
use crate::store::{Batches, Part, Reader, Selection};

/// The rows as a file that is not stored yet.
pub(crate) async fn spool(schema: SchemaRef, mut batches: Batches) -> Result<Part> {
    let mut writer = ParquetWriter::new(schema)?;
    while let Some(rows) = batches.try_next().await? {
        writer.write(&rows)?;
    }
    writer.finish()
}

/// Merges files of attempts, and writes what `arrange` makes of each chunk of whole cases. Gives
/// nothing if no row is left.
pub(crate) async fn spool_attempts(
    reader: &Reader,
    files: Files,
    mut arrange: impl FnMut(RecordBatch) -> Result<RecordBatch>,
) -> Result<Option<(Part, Span)>> {
    let mut chunks = files.open(reader, &ATTEMPTS).await?.read_whole_cases(Selection::all(&ATTEMPTS));

    // Encoding costs about as much as the rest, so it gets a thread of its own.
    let (sender, mut receiver) = tokio::sync::mpsc::channel(4);
    let encoder = tokio::task::spawn_blocking(move || {
        let mut writer = AttemptsWriter::new()?;
        while let Some(rows) = receiver.blocking_recv() {
            writer.write(&rows)?;
        }
        writer.finish()
    });
    while let Some(rows) = chunks.try_next().await? {
        if sender.send(arrange(rows)?).await.is_err() {
            break;
        }
    }
    drop(sender);
    encoder.await?
}
