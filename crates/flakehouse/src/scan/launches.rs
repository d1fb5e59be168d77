//! The table `launch_index` in memory. A launch's number is its row there, and never changes until the
//! table is built again. Its rank is its place in time.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::take;
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;
use datafusion::common::{HashMap, internal_datafusion_err};
use itertools::Itertools;

use crate::schema::{OF_LAUNCH, columns, time};
use crate::store::manifest::LaunchKey;
use crate::store::order::{LaunchCodes, Launches};
use crate::store::{Part, Reader};
use crate::{Result, batch};

static COLUMNS: LazyLock<SchemaRef> = LazyLock::new(|| {
    columns(&[
        ("launch_id environment", Utf8View),
        ("launch_time", time()),
        ("commit_sha branch source url", Utf8View),
        ("expired on_main counted scored outdated", Boolean),
    ])
});

pub(crate) struct LaunchIndex {
    pub(crate) rows: RecordBatch,
    /// The number of each launch, oldest first.
    pub(crate) order: Vec<u32>,
    /// The same, of those that count, and of those that the rule counts too.
    pub(crate) counted: Vec<u32>,
    pub(crate) scored: Vec<u32>,
    /// By number, each launch's place in `order`.
    pub(crate) ranks: Vec<u32>,
    /// By environment and id.
    numbers: HashMap<String, HashMap<String, u32>>,
}

impl LaunchIndex {
    pub(crate) fn new(rows: &RecordBatch) -> Result<Self> {
        let rows = batch::conform(rows, &COLUMNS)?;
        let (ids, environments) = (batch::text(&rows, "launch_id"), batch::text(&rows, "environment"));
        let (times, mut numbers) = (batch::times(&rows), HashMap::<_, HashMap<_, _>>::new());
        for row in 0..rows.num_rows() {
            numbers.entry_ref(environments.value(row)).or_default().insert(ids.value(row).into(), row as u32);
        }
        let mut order: Vec<u32> = (0..rows.num_rows() as u32).collect();
        order.sort_by_key(|&row| {
            (times[row as usize], ids.value(row as usize), environments.value(row as usize))
        });
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&launch, rank)| ranks[launch as usize] = rank);
        let [counted, scored] = ["counted", "scored"].map(|name| {
            let marks = rows[name].as_boolean();
            order.iter().copied().filter(|&launch| marks.value(launch as usize)).collect()
        });
        Ok(Self { rows, order, counted, scored, ranks, numbers })
    }

    /// The launches that some `runs` are of, as each one's first run has it, and those that are `outdated`.
    pub(crate) fn of_runs(runs: &RecordBatch, outdated: &RecordBatch) -> Result<Self> {
        let firsts = (0..).zip(Launches::of(runs).of_row).unique_by(|(_, launch)| *launch);
        let firsts = batch::pick(runs, &firsts.map(|(row, _)| row).collect::<Vec<_>>())?;
        let index = Self::new(&batch::padded(&firsts, &COLUMNS, |_| true)?)?;
        Ok(Self {
            rows: batch::with(&index.rows, "outdated", BooleanArray::from(index.among(outdated)))?,
            ..index
        })
    }

    pub(crate) async fn read(reader: &Reader, parts: &[Part]) -> Result<Arc<Self>> {
        Self::new(&reader.read_all(parts, &COLUMNS).await?).map(Arc::new)
    }

    /// Whether a run's `column` comes from its launch, given the launch's id and environment.
    pub(crate) fn gives(column: &str) -> bool {
        OF_LAUNCH.contains(&column) || matches!(column, "counted" | "on_main")
    }

    pub(crate) fn len(&self) -> usize {
        self.order.len()
    }

    pub(crate) fn rank(&self, launch: u32) -> u32 {
        self.ranks[launch as usize]
    }

    /// Parts `launches`, which are oldest first, into those before a `rank` and the others.
    pub(crate) fn split<'a>(&self, launches: &'a [u32], rank: u32) -> (&'a [u32], &'a [u32]) {
        launches.split_at(launches.partition_point(|&launch| self.rank(launch) < rank))
    }

    /// The counted launches among these, by environment and whether they are on a main branch.
    pub(crate) fn tracks(&self, launches: &[u32]) -> BTreeMap<(String, bool), Vec<u32>> {
        let environments = batch::text(&self.rows, "environment");
        let [counted, on_main] = ["counted", "on_main"].map(|name| self.rows[name].as_boolean());
        let mut tracks = BTreeMap::<_, Vec<_>>::new();
        for launch in launches.iter().map(|&launch| launch as usize).filter(|&launch| counted.value(launch)) {
            tracks
                .entry((environments.value(launch), on_main.value(launch)))
                .or_default()
                .push(launch as u32);
        }
        tracks
            .into_iter()
            .map(|((environment, on_main), launches)| ((environment.into(), on_main), launches))
            .collect()
    }

    pub(crate) fn key(&self, launch: u32) -> LaunchKey {
        let text = |column| batch::text(&self.rows, column).value(launch as usize).into();
        LaunchKey { launch_id: text("launch_id"), environment: text("environment") }
    }

    pub(crate) fn number(&self, (id, environment): (&str, &str)) -> Option<u32> {
        self.numbers.get(environment)?.get(id).copied()
    }

    /// The number of each row's launch, where the index has it.
    pub(crate) fn numbers(&self, rows: &RecordBatch) -> UInt32Array {
        let launches = Launches::of(rows);
        let known: UInt32Array = launches.keys.iter().map(|&launch| self.number(launch)).collect();
        let numbers = take(&known, &UInt32Array::from(launches.of_row), None);
        numbers.expect("each row has one of the launches").as_primitive().clone()
    }

    /// The same for each batch of a [`Merge`](super::Merge)'s `chunk`, whose launches are all listed and
    /// have their text in dictionaries. `codes` remembers each source's from one chunk to the next.
    pub(crate) fn numbered<'a>(
        &self,
        chunk: &'a [Vec<RecordBatch>],
        codes: &mut Vec<LaunchCodes>,
    ) -> Result<Vec<(&'a RecordBatch, Vec<u32>)>> {
        codes.resize_with(chunk.len(), LaunchCodes::default);
        let (mut numbered, mut is_listed) = (Vec::new(), true);
        let mut number = |launch| {
            let number = self.number(launch);
            is_listed &= number.is_some();
            number.unwrap_or(0)
        };
        for (codes, batches) in codes.iter_mut().zip(chunk) {
            numbered.extend(batches.iter().map(|rows| (rows, codes.numbers(rows, &mut number))));
        }
        match is_listed {
            true => Ok(numbered),
            false => Err(internal_datafusion_err!("an attempt is of a launch that is not listed").into()),
        }
    }

    /// By number, whether each launch is among those of the `rows`.
    pub(crate) fn among(&self, rows: &RecordBatch) -> Vec<bool> {
        let mut found = vec![false; self.len()];
        self.numbers(rows).iter().flatten().for_each(|launch| found[launch as usize] = true);
        found
    }

    /// The rows with their launch's value in each of these `columns`. An unknown launch keeps its own.
    pub(crate) fn fill<'a>(
        &self,
        rows: &RecordBatch,
        columns: impl IntoIterator<Item = &'a str>,
    ) -> Result<RecordBatch> {
        let numbers = self.numbers(rows);
        let is_known = arrow::compute::is_not_null(&numbers)?;
        columns.into_iter().try_fold(rows.clone(), |rows, name| {
            let values = take(&self.rows[name], &numbers, None)?;
            match rows.column_by_name(name).filter(|_| is_known.false_count() > 0) {
                Some(own) => batch::with(&rows, name, zip(&is_known, &values, own)?),
                None => batch::with(&rows, name, values),
            }
        })
    }
}
