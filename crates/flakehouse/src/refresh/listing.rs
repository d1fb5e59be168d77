//! Enters the launches that have arrived into `launch_index`, and finds their earlier attempts.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::kernels::cmp::distinct;
use datafusion::prelude::{ident, lit};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::program::Program;
use super::round::{Indexed, Listed, Round};
use super::tables::Update;
use crate::catalog::{EXPIRED_RUNS, LAUNCH_INDEX};
use crate::engine::Inputs;
use crate::scan::{Files, LaunchIndex, in_ranges, spool};
use crate::schema::{ATTEMPTS, OF_LAUNCH};
use crate::sizes::CHUNK_ROWS;
use crate::store::manifest::{LaunchKey, ResultFile};
use crate::store::order::{Launches, retain_launches};
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, Keys, OPENING, Part, Predicate, Selection, Snapshot};
use crate::{Result, batch};

impl Draft {
    /// `listed` has the launches of the files that have arrived.
    pub(super) async fn list_launches(
        &mut self,
        program: &Program,
        round: &Round,
        mut listed: Indexed,
    ) -> Result<Listed> {
        let known = LaunchIndex::read(&self.reader, self.manifest.parts(LAUNCH_INDEX)).await?;
        if round.is_replay {
            let expired = self.manifest.parts(EXPIRED_RUNS).to_vec();
            listed = listed.absorb(self.0.clone().launches_in(expired, Keys::default(), true).await?);
        }
        let step = program.step(LAUNCH_INDEX).await?;
        let parts = self.reader.read_all(&listed.parts(LAUNCH_INDEX), step.schema()).await?;
        let grown: Vec<u32> = known.numbers(&parts).iter().flatten().unique().collect();
        let found = self.combined(&[parts.clone(), known.rows.clone()], &mut listed).await?;
        self.manifest.uneven.extend(listed.uneven);

        // A known launch keeps its number, and new ones follow in order of time.
        let (mut rows, numbers) = (found.order.clone(), known.numbers(&found.rows));
        rows.sort_by_key(
            |&row| if numbers.is_valid(row as usize) { numbers.value(row as usize) } else { u32::MAX },
        );
        let index = LaunchIndex::new(&batch::pick(&found.rows, &rows)?)?;
        if parts.num_rows() > 0 || round.is_replay {
            self.set_tables([Update::whole(LAUNCH_INDEX, &batch::conform(&index.rows, step.schema())?)?]);
        }

        let mut moved = BTreeSet::new();
        for name in OF_LAUNCH.into_iter().chain(["scored", "outdated"]) {
            moved.extend(
                distinct(&known.rows[name], &index.rows[name].slice(0, known.len()))?
                    .values()
                    .set_indices_u32(),
            );
        }
        let (moved, mut stale) = (Vec::from_iter(moved), grown);
        if program.last_runs() > 0 {
            // The runs that a launch passes on its way back may now be among a model's last.
            for &launch in &moved {
                let was_at = batch::times(&known.rows)[launch as usize];
                let later = index.order[index.rank(launch) as usize..].iter();
                let passed = later.take_while(|&&other| batch::times(&index.rows)[other as usize] <= was_at);
                stale.extend(passed.filter(|&&other| (other as usize) < known.len()));
            }
        }
        let since = stale.iter().map(|&launch| batch::times(&index.rows)[launch as usize]).min();
        let stale: HashSet<_> = stale.into_iter().map(|launch| index.key(launch)).collect();
        let earlier = self.attempts_of(&round.earlier, &stale, since.unwrap_or(i64::MAX)).await?;
        let arrived = index.numbers(&parts).values().to_vec();
        let attempts = [&earlier[..], &round.arrived].concat();
        Ok(Listed { index: Arc::new(index), known: known.len(), arrived, moved, stale, earlier, attempts })
    }
}

impl Snapshot {
    pub(super) async fn find_launches(&self, files: &[Part]) -> Result<Indexed> {
        let find = |cases| self.clone().launches_in(files.to_vec(), cases, false);
        Ok(in_ranges(&self.project.store, files, find)
            .await?
            .into_iter()
            .fold(Indexed::default(), Indexed::absorb))
    }

    /// The launches that these files have in a range of `cases`, as rows of `launch_index`.
    pub(super) async fn launches_in(self, files: Vec<Part>, cases: Keys, expired: bool) -> Result<Indexed> {
        let columns = Program::of(&self).columns("launch_parts").await?;
        let columns = batch::coded(&batch::only(&columns, |name| name != "expired"), |_| true);
        let selection = Selection { lenient: expired, ..Selection::of_cases(&columns, cases) };
        let opening = files.into_iter().map(|part| {
            let (reader, selection) = (self.reader.clone(), selection.clone());
            async move { Result::<_>::Ok(reader.open(&part).await?.scan(&selection, 8 * CHUNK_ROWS)) }
        });
        let mut batches = stream::iter(opening.collect::<Vec<_>>()).buffered(OPENING).try_flatten().boxed();
        let (mut parts, mut listed, mut most) = (Vec::<RecordBatch>::new(), Indexed::default(), CHUNK_ROWS);
        while let Some(rows) = batches.try_next().await? {
            let rows = without_repeats(&rows)?;
            parts.push(batch::with(&rows, "expired", batch::mask(rows.num_rows(), |_| expired))?);
            if parts.iter().map(RecordBatch::num_rows).sum::<usize>() > most {
                parts = vec![self.combined(&parts, &mut listed).await?.rows];
                most = CHUNK_ROWS + 2 * parts[0].num_rows();
            }
        }
        let rows = self.combined(&parts, &mut listed).await?.rows;
        listed.tables.insert(LAUNCH_INDEX.into(), vec![ParquetWriter::encode(rows.schema(), &rows)?]);
        Ok(listed)
    }

    /// Makes one row of each launch's `parts`, and notes in which columns they differ.
    async fn combined(&self, parts: &[RecordBatch], listed: &mut Indexed) -> Result<LaunchIndex> {
        let program = Program::of(self);
        let parts = batch::stack(&program.columns("launch_parts").await?, parts)?;
        let inputs = Inputs::default().with("launch_parts", parts.clone());
        let found = LaunchIndex::new(
            &program.step(LAUNCH_INDEX).await?.run(&inputs, self.project.store.runtime()).await?,
        )?;
        let filled = found.fill(&parts, OF_LAUNCH)?;
        listed
            .uneven
            .extend(OF_LAUNCH.into_iter().filter(|name| *filled[*name] != *parts[*name]).map(String::from));
        Ok(found)
    }

    /// Files with all that `files` hold of these `launches`, and nothing else. None is from before `since`.
    async fn attempts_of(
        &self,
        files: &[ResultFile],
        launches: &HashSet<LaunchKey>,
        since: i64,
    ) -> Result<Vec<Part>> {
        let (mut own, mut mixed) = (Vec::new(), Vec::new());
        for file in files {
            match &file.span.launch {
                Some(launch) if launches.contains(launch) => own.push(file.part.clone()),
                None if file.span.last.timestamp_micros() >= since => mixed.push(file.part.clone()),
                _ => {}
            }
        }
        if !mixed.is_empty() {
            let ids: BTreeSet<_> = launches.iter().map(|launch| launch.launch_id.as_str()).collect();
            let is_theirs = ident("launch_id").in_list(ids.into_iter().map(lit).collect(), false);
            let selection = Selection {
                predicate: Some(Predicate::new(is_theirs, &ATTEMPTS)?),
                ..Selection::all(&ATTEMPTS)
            };
            let (rows, launches) = (
                Files::by_case(mixed).open(&self.reader, &ATTEMPTS).await?.read(selection),
                launches.clone(),
            );
            let rows = rows.map(move |rows| retain_launches(&rows?, |launch| launches.contains(launch)));
            own.insert(0, spool(ATTEMPTS.clone(), rows.boxed()).await?);
        }
        Ok(own)
    }
}

/// The rows, less nearly all that repeat an earlier one. Their text is in dictionaries.
fn without_repeats(rows: &RecordBatch) -> Result<RecordBatch> {
    /// A row is compared with no more of its launch's than this.
    const VARIANTS: usize = 32;
    let (launches, times) = (Launches::of(rows), batch::times(rows));
    let varied =
        ["commit_sha", "branch", "source", "url"].map(|name| batch::codes(rows[name].as_dictionary()));
    let ([commits, branches, sources, urls], mut seen) =
        (varied.each_ref().map(|codes| &codes[..]), vec![Vec::new(); launches.keys.len()]);
    let firsts = launches.of_row.iter().enumerate().filter(|&(row, &launch)| {
        let (own, seen) = (
            (times[row], [commits[row], branches[row], sources[row], urls[row]]),
            &mut seen[launch as usize],
        );
        let is_new = !seen.contains(&own);
        if is_new && seen.len() < VARIANTS {
            seen.push(own);
        }
        is_new
    });
    Ok(batch::pick(rows, &firsts.map(|(row, _)| row as u32).collect::<Vec<_>>())?)
}
