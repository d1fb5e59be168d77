//! Writes a simulated history to a file.

use std::fs::File;
use std::io::BufWriter;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use arrow::array::{RecordBatch, RecordBatchWriter};
use arrow::datatypes::SchemaRef;
use clap::Parser;
use flakehouse_sim::{Config, Simulator, schema, truth, write_junit};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

#[derive(Parser)]
#[command(version, about = "Writes a seeded CI history with known truth")]
struct Args {
    /// Where to write the attempts: CSV if the name ends in .csv, else Parquet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Write one file for each N launches, with a number before the extension. Each shard has
    /// files of its own then, since an import gives a launch one time in each file
    #[arg(long, value_name = "N")]
    split: Option<NonZeroUsize>,
    /// Where to write what each case really is, as CSV or Parquet
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
    /// Where to write the launch after the last, with every suite, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    config: Config,
}

fn main() -> Result<()> {
    let Args { out, split, truth: truth_path, junit, config } = Args::parse();
    let claimed = config.flaky + config.fixed_flakes + config.regressed + config.fixed + config.unportable;
    ensure!(claimed <= 1.0 + 1e-9, "the shares of cases add up to {claimed:.2}, which is more than 1");

    let (launches, shards) = (config.launches, config.shards);
    let mut history = Simulator::new(config);
    if let Some(path) = truth_path {
        let table = truth(history.cases());
        write_tables(&[path], table.schema(), std::iter::once(vec![table]))?;
    }
    match split {
        None => write_tables(&[out], schema(), history.by_ref().map(|launch| vec![launch]))?,
        Some(each) => {
            let extension = out.extension().unwrap_or_default().display();
            for number in 0..launches.div_ceil(each.get()) {
                let path = |shard| match shards {
                    1 => out.with_extension(format!("{number:04}.{extension}")),
                    _ => out.with_extension(format!("{number:04}-{shard}.{extension}")),
                };
                let paths: Vec<_> = (1..=shards).map(path).collect();
                let count = each.get().min(launches - number * each.get());
                write_tables(&paths, schema(), (0..count).map(|_| history.shards()))?;
            }
        }
    }
    if let Some(path) = junit {
        write_junit(&history.full_launch(), create(&path)?)?;
    }
    Ok(())
}

fn create(path: &Path) -> Result<BufWriter<File>> {
    File::create(path).map(BufWriter::new).with_context(|| format!("cannot create {}", path.display()))
}

/// Each item of `batches` has one batch for each of `paths`.
fn write_tables(
    paths: &[PathBuf],
    schema: SchemaRef,
    batches: impl Iterator<Item = Vec<RecordBatch>>,
) -> Result<()> {
    let files: Vec<_> = paths.iter().map(|path| create(path)).collect::<Result<_>>()?;
    if paths[0].extension().is_some_and(|extension| extension == "csv") {
        return drain(files.into_iter().map(arrow::csv::Writer::new).collect(), batches);
    }
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        // A large suite's names must fit the dictionary, and comparing every text for statistics is slow.
        .set_dictionary_page_size_limit(64 << 20)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("launch_time".into(), EnabledStatistics::Chunk)
        .build();
    let writers =
        files.into_iter().map(|file| ArrowWriter::try_new(file, schema.clone(), Some(properties.clone())));
    drain(writers.collect::<Result<_, _>>()?, batches)
}

fn drain(
    mut writers: Vec<impl RecordBatchWriter>,
    batches: impl Iterator<Item = Vec<RecordBatch>>,
) -> Result<()> {
    for parts in batches {
        writers.iter_mut().zip(parts).try_for_each(|(writer, part)| writer.write(&part))?;
    }
    Ok(writers.into_iter().try_for_each(RecordBatchWriter::close)?)
}
