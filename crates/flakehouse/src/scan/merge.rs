//! Merges streams that are sorted by case into chunks that hold all the rows of their cases.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use crate::sizes::{CHUNK_ROWS, LEAST_BATCH_ROWS};
use crate::store::Batches;
use crate::{Result, batch};

/// How many rows to read at a time from a source that holds `rows` of `total`.
pub(crate) fn share(rows: u64, total: u64) -> usize {
    LEAST_BATCH_ROWS.max((CHUNK_ROWS as u64 * rows / total.max(1)) as usize)
}

/// A table's columns and its sources, each with its [`share`].
pub(crate) type Table = (SchemaRef, Vec<(Batches, usize)>);

struct Source {
    stream: Option<Batches>,
    buffer: VecDeque<RecordBatch>,
    share: usize,
}

pub(crate) struct Merge {
    sources: Vec<Source>,
}

impl Merge {
    /// Each source comes with its [`share`].
    pub(crate) fn new(sources: impl IntoIterator<Item = (Batches, usize)>) -> Self {
        let sources = sources.into_iter();
        let sources =
            sources.map(|(stream, share)| Source { stream: Some(stream), buffer: VecDeque::new(), share });
        Self { sources: sources.collect() }
    }

    /// Walks several tables side by side. A chunk has each table's rows of some whole cases, in order of case.
    pub(crate) fn of_tables(
        tables: impl IntoIterator<Item = Table>,
    ) -> BoxStream<'static, Result<Vec<RecordBatch>>> {
        let (shapes, sources): (Vec<_>, Vec<_>) =
            tables.into_iter().map(|(schema, sources)| ((schema, sources.len()), sources)).unzip();
        let chunks = stream::try_unfold(
            (Self::new(sources.into_iter().flatten()), shapes),
            |(mut merge, shapes)| async {
                let Some(pieces) = merge.next().await? else { return Ok(None) };
                let mut pieces = pieces.iter();
                let chunk = shapes.iter().map(|(schema, count)| {
                    batch::by_case(&batch::stack(schema, pieces.by_ref().take(*count).flatten())?)
                });
                Ok(Some((chunk.collect::<Result<_>>()?, (merge, shapes))))
            },
        );
        chunks.boxed()
    }

    /// The next keys: for each source, the batches with its rows of them.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Vec<RecordBatch>>>> {
        // Work on local files may never wait otherwise, and so could not be stopped.
        tokio::task::coop::consume_budget().await;
        try_join_all(self.sources.iter_mut().map(Source::fill)).await?;
        // The last key that a source has shown may go on in its next batch.
        let unfinished = self.sources.iter().filter(|source| source.stream.is_some());
        let bound = unfinished.filter_map(|source| Some(last_key(source.buffer.back()?))).min();
        let bound = bound.map(String::from);
        let chunk: Vec<_> =
            self.sources.iter_mut().map(|source| source.take_before(bound.as_deref())).collect();
        Ok(Some(chunk).filter(|chunk| chunk.iter().any(|batches| !batches.is_empty())))
    }

    /// All rows in order of case, and within a case in order of source.
    pub(crate) fn rows(self, schema: SchemaRef) -> Batches {
        let chunks = stream::try_unfold((self, schema), move |(mut merge, schema)| async move {
            let Some(chunk) = merge.next().await? else { return Ok(None) };
            let rows = batch::by_case(&batch::stack(&schema, chunk.iter().flatten())?)?;
            Ok(Some((rows, (merge, schema))))
        });
        chunks.boxed()
    }
}

impl Source {
    /// Reads until the buffer holds half its share and more than one key, or the source ends.
    async fn fill(&mut self) -> Result<()> {
        while let Some(stream) = &mut self.stream {
            let rows: usize = self.buffer.iter().map(RecordBatch::num_rows).sum();
            let ends = self.buffer.front().zip(self.buffer.back());
            let has_whole_key =
                ends.is_some_and(|(front, back)| batch::text(front, "case_id").value(0) < last_key(back));
            if rows * 2 >= self.share && has_whole_key {
                break;
            }
            match stream.try_next().await? {
                Some(rows) if rows.num_rows() == 0 => {}
                Some(rows) => self.buffer.push_back(rows),
                None => self.stream = None,
            }
        }
        Ok(())
    }

    fn take_before(&mut self, bound: Option<&str>) -> Vec<RecordBatch> {
        let mut taken = Vec::new();
        while let Some(rows) = self.buffer.pop_front() {
            let whole = bound.map_or(rows.num_rows(), |bound| rows_before(&rows, bound));
            if whole > 0 {
                taken.push(rows.slice(0, whole));
            }
            if whole < rows.num_rows() {
                self.buffer.push_front(rows.slice(whole, rows.num_rows() - whole));
                break;
            }
        }
        taken
    }
}

fn last_key(rows: &RecordBatch) -> &str {
    batch::text(rows, "case_id").value(rows.num_rows() - 1)
}

fn rows_before(rows: &RecordBatch, bound: &str) -> usize {
    let (keys, mut low, mut high) = (batch::text(rows, "case_id"), 0, rows.num_rows());
    while low < high {
        let middle = low.midpoint(high);
        if keys.value(middle) < bound { low = middle + 1 } else { high = middle }
    }
    low
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, StringViewArray};

    use super::*;

    /// A letter is a key, the digit after it a value, and a space ends a batch.
    async fn merged(sources: &[&str]) -> Vec<String> {
        let rows = |text: &str| {
            let column = |at| {
                let values = text.chars().skip(at).step_by(2).map(String::from);
                Arc::new(StringViewArray::from_iter_values(values)) as ArrayRef
            };
            RecordBatch::try_from_iter([("case_id", column(0)), ("value", column(1))]).unwrap()
        };
        let source =
            |text: &&str| (stream::iter(text.split(' ').map(rows).map(Ok).collect::<Vec<_>>()).boxed(), 1);
        let chunks = Merge::new(sources.iter().map(source)).rows(rows("a1").schema());
        let text = |rows: RecordBatch| {
            let pairs = batch::text(&rows, "case_id").iter().zip(batch::text(&rows, "value"));
            pairs.flat_map(|(key, value)| key.into_iter().chain(value)).collect::<String>()
        };
        chunks.map_ok(text).try_collect().await.unwrap()
    }

    #[tokio::test]
    async fn a_key_that_crosses_batches_comes_whole() {
        assert_eq!(merged(&["a1b2 b3 b4c5", "b6 d7"]).await, ["a1", "b2b3b4b6", "c5d7"]);
    }
}
