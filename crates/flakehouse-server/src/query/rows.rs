//! One page of a result, encoded as it is sent.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use axum::http::HeaderValue;
use bytes::Bytes;
use datafusion::prelude::DataFrame;
use flakehouse::limits::Guard;
use flakehouse::render::{Format, RowWriter};
use futures::TryStreamExt;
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

/// Which rows of a result are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Page {
    pub(crate) offset: usize,
    pub(crate) size: usize,
    /// Whether to count the rows of all pages.
    pub(crate) counts: bool,
}

impl Page {
    /// Reads the page, and one row more to learn whether another page follows.
    pub(crate) async fn read(
        self,
        frame: DataFrame,
        guard: &Guard,
    ) -> flakehouse::Result<(SchemaRef, Vec<RecordBatch>)> {
        self.scan(frame, guard).await.map(|(schema, batches, _)| (schema, batches))
    }

    pub(crate) async fn encode(
        self,
        frame: DataFrame,
        guard: &Guard,
        encoding: Encoding,
    ) -> flakehouse::Result<Rows> {
        let (schema, batches, seen) = self.scan(frame, guard).await?;
        Rows::encode(schema, &batches, self.size, self.counts.then_some(seen), encoding)
    }

    async fn scan(
        self,
        frame: DataFrame,
        guard: &Guard,
    ) -> flakehouse::Result<(SchemaRef, Vec<RecordBatch>, usize)> {
        let mut stream = frame.execute_stream().await?;
        let (mut skip, mut wanted, mut batches) = (self.offset, self.size.saturating_add(1), Vec::new());
        let (mut counted, mut total) = (Vec::new(), 0);
        while (wanted > 0 || self.counts)
            && let Some(batch) = stream.try_next().await?
        {
            let first = skip.min(batch.num_rows());
            let length = wanted.min(batch.num_rows() - first);
            if length > 0 {
                let rows = batch.slice(first, length);
                counted.push(guard.keep(&rows)?);
                batches.push(rows);
            }
            (skip, wanted, total) = (skip - first, wanted - length, total + batch.num_rows());
        }
        Ok((stream.schema(), batches, total))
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
