//! Joins the files that threads wrote for their ranges of cases, so that requests do not grow with the cores.

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::writer::SerializedFileWriter;

use super::Part;
use crate::Result;
use crate::sizes::JOINED_BYTES;

/// The same rows in fewer files. The `parts` are ranges of cases, in order, and none is stored yet.
pub(crate) fn join_files(parts: Vec<Part>) -> Result<Vec<Part>> {
    let mut groups = Vec::<Vec<Part>>::new();
    for part in parts {
        let fits = |group: &&mut Vec<Part>| {
            group.iter().chain([&part]).map(|part| part.bytes).sum::<u64>() <= JOINED_BYTES
        };
        match groups.last_mut().filter(fits) {
            Some(group) => group.push(part),
            None => groups.push(vec![part]),
        }
    }
    groups
        .into_iter()
        .map(|mut group| if group.len() == 1 { Ok(group.remove(0)) } else { join(&group) })
        .collect()
}

/// Copies their row groups, and decodes none.
fn join(parts: &[Part]) -> Result<Part> {
    let mut files = Vec::<(Bytes, ParquetMetaData)>::new();
    for part in parts {
        let content = part.content().expect("the file is not stored yet")?;
        let footer = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
        files.push((content.clone(), footer.parse_and_finish(&content)?));
    }

    let schema = files[0].1.file_metadata().schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default())?;
    for (content, footer) in &files {
        for (at, group) in footer.row_groups().iter().enumerate() {
            let mut copy = writer.next_row_group()?;
            for (column, metadata) in group.columns().iter().enumerate() {
                let closed = ColumnCloseResult {
                    bytes_written: metadata.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: metadata.clone(),
                    bloom_filter: None,
                    column_index: footer.column_index().map(|index| index[at][column].clone()),
                    offset_index: footer.offset_index().map(|index| index[at][column].clone()),
                };
                copy.append_column(content, closed)?;
            }
            copy.close()?;
        }
    }
    Ok(Part::received(writer.into_inner()?.into(), parts.iter().map(|part| part.rows).sum()))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{RecordBatch, StringViewArray};
    use arrow::datatypes::DataType::Utf8View;
    use arrow::datatypes::SchemaRef;
    use object_store::memory::InMemory;

    use super::*;
    use crate::batch;
    use crate::schema::columns;
    use crate::store::Reader;
    use crate::store::writer::ParquetWriter;

    fn schema() -> SchemaRef {
        columns(&[("case_id name", Utf8View)])
    }

    fn rows(cases: std::ops::Range<u32>) -> RecordBatch {
        let ids = Arc::new(StringViewArray::from_iter_values(cases.map(|case| format!("{case:04}"))));
        RecordBatch::try_new(schema(), vec![ids.clone(), ids]).unwrap()
    }

    fn parts<const N: usize>(ranges: [std::ops::Range<u32>; N]) -> Vec<Part> {
        ranges.map(|cases| ParquetWriter::encode(schema(), &rows(cases)).unwrap()).into()
    }

    #[tokio::test]
    async fn ranges_become_one_sorted_file() {
        let files = join_files(parts([0..20, 0..0, 20..40, 40..45])).unwrap();
        assert_eq!(files.iter().map(|file| file.rows).collect::<Vec<_>>(), [45]);
        let read = Reader::new(Arc::new(InMemory::new()), 0).read_all(&files, &schema()).await.unwrap();
        assert_eq!(batch::text(&read, "name"), batch::text(&rows(0..45), "name"));
    }

    #[test]
    fn a_large_file_stays_as_it_is() {
        let parts = parts([0..1, 1..2, 2..999]);
        let files = join_files(parts.clone()).unwrap();
        assert_eq!((files[0].rows, &files[1..]), (2, &parts[2..]));
    }
}
