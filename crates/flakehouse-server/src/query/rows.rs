//! One page of a result, encoded as it is sent.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use axum::http::HeaderValue;
use bytes::Bytes;
use datafusion::prelude::DataFrame;
use flakehouse::limits::Guard;
use flakehouse::render::{Format, RowWriter};
use flakehouse::serving::Page;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::problem::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    Json,
    Csv,
    RawCsv,
    Arrow,
}

impl From<Encoding> for Format {
    fn from(encoding: Encoding) -> Self {
        match encoding {
            Encoding::Json => Self::Json,
            Encoding::Csv => Self::Csv,
            Encoding::RawCsv => Self::RawCsv,
            Encoding::Arrow => Self::Arrow,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Rows {
    pub(crate) body: Bytes,
    pub(crate) etag: HeaderValue,
    /// Whether the result goes on after these rows.
    pub(crate) more: bool,
    /// The rows of all pages, if they were counted.
    pub(crate) total: Option<usize>,
}

impl Rows {
    pub(crate) async fn read(
        page: Page,
        frame: DataFrame,
        guard: &Guard,
        encoding: Encoding,
    ) -> flakehouse::Result<Self> {
        let (schema, batches, total) = page.read(frame, guard).await?;
        Self::encode(schema, &batches, page.size, total, encoding)
    }

    /// Encodes the first `size` rows of `batches`.
    pub(crate) fn encode(
        schema: SchemaRef,
        batches: &[RecordBatch],
        size: usize,
        total: Option<usize>,
        encoding: Encoding,
    ) -> flakehouse::Result<Self> {
        let (mut writer, mut left) = (RowWriter::new(encoding.into(), schema, Vec::new())?, size);
        for batch in batches {
            writer.write(&batch.slice(0, left.min(batch.num_rows())))?;
            left = left.saturating_sub(batch.num_rows());
        }
        let more = batches.iter().map(RecordBatch::num_rows).sum::<usize>() > size;
        let body = writer.finish()?;
        // Weak, because gzip may change the bytes.
        let hash = Sha256::new().chain_update(&body).chain_update(format!("{more} {total:?}")).finalize();
        let etag = format!("W/\"{}\"", hex::encode(&hash[..16])).try_into().expect("hex is ASCII");
        Ok(Self { body: body.into(), etag, more, total })
    }

    /// The rows of a JSON answer, as structs or as `serde_json::Value`s.
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>, Problem> {
        let unfit = |error| Problem::unavailable(&format!("a query's columns do not fit their use: {error}"));
        serde_json::from_slice(&self.body).map_err(unfit)
    }
}
