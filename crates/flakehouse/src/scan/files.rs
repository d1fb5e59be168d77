//! The ways in which files make a table.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{sort_to_indices, take_record_batch};
use arrow::datatypes::DataType::Utf8View;
use arrow::datatypes::SchemaRef;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::aliases::Aliases;
use super::merge::{Merge, share};
use super::windows::{self, Windows};
use super::{LaunchIndex, Rise, failures, outcomes, schedules, slowing, spool};
use crate::schema::{self, ATTEMPTS, columns};
use crate::sizes::{CHUNK_ROWS, FAN_IN};
use crate::store::writer::ParquetWriter;
use crate::store::{Batches, Keys, ParquetFile, Part, Reader, Selection};
use crate::{Result, batch};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Files {
    /// The rows of all, in no order.
    Unordered(Vec<Part>),
    /// The rows of all, by case.
    ByCase {
        /// Files that are known to be sorted.
        files: Vec<Part>,
        /// Files of attempts whose order is checked first. One that fails is sorted on its way in.
        unchecked: Vec<Part>,
        /// The files of `case_aliases`, to give each attempt the present name of its case.
        aliases: Vec<Part>,
        /// The files of `launch_index`, to give each attempt its launch's value of the `uneven` columns.
        launches: Vec<Part>,
        uneven: BTreeSet<String>,
    },
    /// A row for each run that the files of `outcomes` hold, by case.
    Outcomes {
        files: Vec<Part>,
        /// The files of `launch_index`.
        launches: Vec<Part>,
        picked: Picked,
    },
    /// Those of the `attempts` that can show a case to have become slower, by case.
    Slowing {
        attempts: Box<Files>,
        /// The files of `launch_index`.
        launches: Vec<Part>,
        rise: Rise,
    },
}

/// What is read from the outcome index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Picked {
    Every,
    /// Only so many of each case's newest scored runs, and among them those that have expired.
    Newest(usize),
    /// The table `placed_runs`.
    Failures,
    /// The table `case_schedules`.
    Schedules,
    /// The table `cause_windows`, of so many `runs`.
    Windows {
        runs: usize,
        incidents: Vec<Part>,
    },
}

impl Picked {
    /// Its columns, where they are not those of `case_outcomes`.
    pub(crate) fn schema(&self) -> Option<SchemaRef> {
        match self {
            Self::Every | Self::Newest(_) => None,
            Self::Failures => Some(failures::schema()),
            Self::Schedules => Some(schedules::schema()),
            Self::Windows { .. } => Some(windows::schema()),
        }
    }
}

/// Files that are ready to be read, any number of times.
#[derive(Clone)]
pub(crate) struct Opened {
    files: Vec<ParquetFile>,
    by_case: bool,
    aliases: Option<Arc<Aliases>>,
    launches: Option<(Arc<LaunchIndex>, Lookup)>,
    /// It sees the rows as all of the above give them.
    screen: Option<(Arc<LaunchIndex>, Rise)>,
}

/// What a read needs the launch index for.
#[derive(Clone)]
enum Lookup {
    Columns(BTreeSet<String>),
    Runs(Picked),
    Windows(Arc<Windows>),
}

impl Files {
    /// Sorted files, with their rows as they are stored.
    pub(crate) fn by_case(files: Vec<Part>) -> Self {
        let (unchecked, aliases, launches, uneven) = Default::default();
        Self::ByCase { files, unchecked, aliases, launches, uneven }
    }

    pub(crate) fn is_by_case(&self) -> bool {
        !matches!(self, Self::Unordered(_))
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        let (first, more): (&[Part], &[Part]) = match self {
            Self::Unordered(files) | Self::Outcomes { files, .. } => (files, &[]),
            Self::ByCase { files, unchecked, .. } => (files, unchecked),
            Self::Slowing { attempts, .. } => return attempts.parts(),
        };
        first.iter().chain(more)
    }

    /// About how many rows the table has.
    pub(crate) fn rows(&self) -> u64 {
        let rows: u64 = self.parts().map(|part| part.rows).sum();
        match self {
            Self::Outcomes {
                launches,
                picked: Picked::Every | Picked::Newest(_) | Picked::Windows { .. },
                ..
            } => rows * launches.iter().map(|part| part.rows).sum::<u64>().min(100),
            // Few of them are left to join, and a larger figure would have the join shuffle both sides.
            Self::Outcomes { picked: Picked::Failures, .. } => rows.min(2 * CHUNK_ROWS as u64),
            _ => rows,
        }
    }

    /// Whether each row of the table that passes `filter` also does so as it is stored.
    pub(super) fn can_filter(&self, filter: &Expr) -> bool {
        let Self::ByCase { aliases, uneven, .. } = self else {
            // The screen must see every attempt.
            return !matches!(self, Self::Slowing { .. });
        };
        // A launch has the earliest of its attempts' times.
        if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Gt | Operator::GtEq, right }) = filter
            && left.try_as_col().is_some_and(|column| column.name == "launch_time")
            && right.as_literal().is_some()
        {
            return true;
        }
        let is_renamed = |name: &str| !aliases.is_empty() && Aliases::COLUMNS.contains(&name);
        !filter.column_refs().iter().any(|column| is_renamed(&column.name) || uneven.contains(&column.name))
    }

    /// Opens the files for reads of no more than these `columns`.
    pub(crate) async fn open(&self, reader: &Reader, columns: &SchemaRef) -> Result<Opened> {
        match self {
            Self::Unordered(files) => {
                Ok(Opened { by_case: false, ..Opened::sorted(reader.open_all(files).await?) })
            }
            Self::Outcomes { files, launches, picked } => {
                let (files, launches) =
                    futures::try_join!(reader.open_all(files), LaunchIndex::read(reader, launches))?;
                let lookup = match picked {
                    Picked::Windows { runs, incidents } => {
                        let incidents =
                            reader.read_all(incidents, &with_launch(&schema::columns(&[]))).await?;
                        Lookup::Windows(Windows::new(&launches, &incidents, *runs).into())
                    }
                    picked => Lookup::Runs(picked.clone()),
                };
                Ok(Opened { launches: Some((launches, lookup)), ..Opened::sorted(files) })
            }
            Self::Slowing { attempts, launches, rise } => {
                let columns = slowing::read(columns);
                let (attempts, launches) = futures::try_join!(
                    Box::pin(attempts.open(reader, &columns)),
                    LaunchIndex::read(reader, launches)
                )?;
                Ok(Opened { screen: Some((launches, *rise)), ..attempts })
            }
            Self::ByCase { files, unchecked, aliases, launches, uneven } => {
                let mut parts = files.clone();
                let checks: Vec<_> = unchecked.iter().map(|part| in_order(reader, part)).collect();
                parts.extend(
                    stream::iter(checks).buffered(crate::store::OPENING).try_collect::<Vec<_>>().await?,
                );
                let uneven: BTreeSet<_> =
                    uneven.iter().filter(|name| batch::has(columns, name)).cloned().collect();
                let (columns, launches) = match uneven.is_empty() {
                    true => (columns.clone(), &[][..]),
                    false => (with_launch(columns), &launches[..]),
                };
                let (files, aliases, index) = futures::try_join!(
                    few(reader, parts, &columns),
                    Aliases::read(reader, aliases),
                    LaunchIndex::read(reader, launches)
                )?;
                let launches = (!launches.is_empty()).then_some((index, Lookup::Columns(uneven)));
                Ok(Opened { aliases, launches, ..Opened::sorted(files) })
            }
        }
    }

    /// Every row of these `keys`, in one batch.
    pub(crate) async fn read_all(
        &self,
        reader: &Reader,
        columns: &SchemaRef,
        keys: Keys,
    ) -> Result<RecordBatch> {
        let rows = self.open(reader, columns).await?.read(Selection { keys, ..Selection::all(columns) });
        batch::stack(columns, &rows.try_collect::<Vec<_>>().await?)
    }
}

/// The file, or a sorted copy of it.
async fn in_order(reader: &Reader, part: &Part) -> Result<Part> {
    let cases = Selection::of_cases(&with_case(&columns(&[])), Keys::default());
    match reader.open(part).await?.scan(&cases, CHUNK_ROWS).try_for_each(|_| async { Ok(()) }).await {
        Ok(()) => Ok(part.clone()),
        Err(_) => {
            let rows = reader.read_all(std::slice::from_ref(part), &ATTEMPTS).await?;
            let sorted = take_record_batch(&rows, &sort_to_indices(&rows["case_id"], None, None)?)?;
            ParquetWriter::encode(ATTEMPTS.clone(), &sorted)
        }
    }
}

/// Opens files of attempts, after merging the small ones into temporary files if they are too many.
async fn few(reader: &Reader, mut parts: Vec<Part>, columns: &SchemaRef) -> Result<Vec<ParquetFile>> {
    let columns = with_case(columns);
    // Large files are few, and not worth writing again.
    let is_small = |part: &Part| part.rows <= 4 << 20;
    while parts.iter().filter(|part| is_small(part)).count() > FAN_IN {
        let (small, mut merged): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_small);
        for group in small.chunks(FAN_IN) {
            let rows = Opened::sorted(reader.open_all(group).await?).read(Selection::all(&columns));
            merged.push(spool(columns.clone(), rows).await?);
        }
        parts = merged;
    }
    reader.open_all(&parts).await
}

fn with_case(others: &SchemaRef) -> SchemaRef {
    batch::joined(others, &columns(&[("case_id", Utf8View)]))
}

fn with_launch(others: &SchemaRef) -> SchemaRef {
    batch::joined(others, &columns(&[("launch_id environment", Utf8View)]))
}

impl std::fmt::Debug for Opened {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Opened({} files)", self.files.len())
    }
}

impl Opened {
    fn sorted(files: Vec<ParquetFile>) -> Self {
        Self { files, by_case: true, aliases: None, launches: None, screen: None }
    }

    pub(super) fn rows(&self) -> u64 {
        self.files.iter().map(ParquetFile::rows).sum()
    }

    /// The selected rows. They come in order of case, if that is among the columns.
    pub(crate) fn read(&self, selection: Selection) -> Batches {
        self.read_as(batch::has(&selection.columns, "case_id"), selection)
    }

    /// Like [`Self::read`] in no order, which spares sorted files their merge and its two copies.
    pub(super) fn read_unordered(&self, selection: Selection) -> Batches {
        self.read_as(false, selection)
    }

    /// Like [`Self::read`], with no case in two batches.
    pub(crate) fn read_whole_cases(&self, selection: Selection) -> Batches {
        Merge::new(self.sources(&selection, 1)).rows(selection.columns)
    }

    /// Streams that are each in order of case, for a [`Merge`]. Together they have the selected rows,
    /// about so many `chunks` at a time.
    pub(crate) fn sources(&self, selection: &Selection, chunks: usize) -> Vec<(Batches, usize)> {
        if self.aliases.is_some() || self.launches.is_some() || self.screen.is_some() {
            return vec![(self.read(selection.clone()), CHUNK_ROWS)];
        }
        let selection = Selection { by_case: true, ..selection.clone() };
        let rows = self.rows();
        let shares = self.files.iter().map(|file| (file, chunks * share(file.rows(), rows)));
        shares.map(|(file, share)| (file.scan(&selection, share), share)).collect()
    }

    fn read_as(&self, is_ordered: bool, selection: Selection) -> Batches {
        if let Some((launches, rise)) = self.screen.clone() {
            return slowing::scan(&Self { screen: None, ..self.clone() }, launches, rise, selection);
        }
        let (output, selection) =
            (selection.columns.clone(), Selection { by_case: self.by_case, ..selection });
        let rows = match (self.launches.clone(), &self.aliases) {
            (Some((launches, Lookup::Runs(Picked::Failures))), _) => {
                failures::scan(&self.files, launches, selection)
            }
            (Some((launches, Lookup::Runs(Picked::Schedules))), _) => {
                schedules::scan(&self.files, launches, selection)
            }
            (Some((launches, Lookup::Windows(windows))), _) => windows.scan(&self.files, launches, selection),
            (Some((launches, Lookup::Runs(picked))), _) => {
                let newest = if let Picked::Newest(runs) = picked { Some(runs) } else { None };
                outcomes::scan(&self.files, launches, newest, selection)
                    .unwrap_or_else(|error| stream::iter([Err(error)]).boxed())
            }
            (Some((launches, Lookup::Columns(uneven))), _) => {
                let stored = Self { launches: None, ..self.clone() };
                let rows =
                    stored.read_as(is_ordered, Selection { columns: with_launch(&output), ..selection });
                rows.map(move |rows| launches.fill(&rows?, uneven.iter().map(String::as_str))).boxed()
            }
            (None, Some(aliases)) => {
                let stored = Self { aliases: None, ..self.clone() };
                aliases.clone().apply(stored, Selection { columns: with_case(&output), ..selection })
            }
            (None, None) if self.by_case && is_ordered && self.files.len() > 1 => {
                self.read_whole_cases(selection)
            }
            (None, None) => {
                let scans = self.files.iter().map(|file| file.scan(&selection, CHUNK_ROWS));
                stream::iter(scans.collect::<Vec<_>>()).flatten().boxed()
            }
        };
        rows.map(move |rows| batch::conform(&rows?, &output)).boxed()
    }
}
