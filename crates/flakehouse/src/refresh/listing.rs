//! Enters the launches that have arrived into `launch_index`, and finds their earlier attempts.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use datafusion::prelude::{DataFrame, SessionContext, ident, lit};
use futures::StreamExt;
use itertools::Itertools;

use super::program::Program;
use super::tables::Update;
use super::update::Round;
use crate::catalog::{EXPIRED_RUNS, LAUNCH_INDEX, Views, own_context};
use crate::engine::Inputs;
use crate::scan::{Files, LaunchIndex, spool};
use crate::schema::{self, ATTEMPTS, OF_LAUNCH};
use crate::store::manifest::{LaunchKey, ResultFile};
use crate::store::order::retain_launches;
use crate::store::{Draft, Part, Predicate, Selection, Snapshot};
use crate::{Result, batch};

/// The launches of a round, by their numbers in `index`.
pub(super) struct Listed {
    pub(super) index: Arc<LaunchIndex>,
    /// Those that attempts have arrived for.
    pub(super) arrived: Vec<u32>,
    /// Those of them that now have another time, commit or branch.
    pub(super) moved: Vec<u32>,
    /// The known launches that are made anew, so that a re-run meets its first run.
    pub(super) stale: HashSet<LaunchKey>,
    /// Files with just their earlier attempts.
    pub(super) earlier: Vec<Part>,
}

impl Draft {
    pub(super) async fn list_launches(
        &mut self,
        program: &Program,
        round: &Round,
        remote: Option<&SessionContext>,
    ) -> Result<Listed> {
        let known = LaunchIndex::read(&self.reader, self.manifest.parts(LAUNCH_INDEX)).await?;
        let mut parts = self.launch_parts(&round.arrived, remote).await?;
        if round.is_replay && !self.manifest.parts(EXPIRED_RUNS).is_empty() {
            let expired = self.launch_parts(self.manifest.parts(EXPIRED_RUNS), None).await?;
            let expired = batch::with(&expired, "expired", BooleanArray::from(vec![true; expired.num_rows()]))?;
            parts = batch::stack(&parts.schema(), [&parts, &expired])?;
        }
        let grown: Vec<u32> = known.numbers(&parts).iter().flatten().unique().collect();
        let parts = batch::stack(&parts.schema(), [&parts, &batch::pick(&known.rows, &grown)?])?;
        let (step, inputs) = (program.step(LAUNCH_INDEX).await?, Inputs::default().with("launch_parts", parts.clone()));
        let found = LaunchIndex::new(&step.run(&inputs, self.project.store.runtime()).await?)?;
        let filled = found.fill(&parts, OF_LAUNCH)?;
        self.manifest.uneven.extend(OF_LAUNCH.into_iter().filter(|name| *filled[*name] != *parts[*name]).map(String::from));

        // A known launch keeps its number, and new ones follow in order of time.
        let (mut rows, numbers): (Vec<_>, _) = ((0..known.len() as u32).collect(), known.numbers(&found.rows));
        let numbers: Vec<_> = numbers.iter().collect();
        for &row in &found.order {
            match numbers[row as usize] {
                Some(number) => rows[number as usize] = known.len() as u32 + row,
                None => rows.push(known.len() as u32 + row),
            }
        }
        let index = LaunchIndex::new(&batch::pick(&batch::stack(step.schema(), [&known.rows, &found.rows])?, &rows)?)?;
        if found.len() > 0 || round.is_replay {
            self.set_tables([Update::whole(LAUNCH_INDEX, &batch::conform(&index.rows, step.schema())?)?]);
        }

        let differs = |row: usize, name: &str| known.rows[name].slice(row, 1) != index.rows[name].slice(row, 1);
        let has_moved = |launch: &u32| OF_LAUNCH.iter().any(|name| differs(*launch as usize, name));
        let (moved, mut stale): (Vec<_>, _) = (grown.iter().copied().filter(has_moved).collect(), grown);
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
        let arrived = index.numbers(&found.rows).values().to_vec();
        Ok(Listed { index: Arc::new(index), arrived, moved, stale, earlier })
    }
}

impl Snapshot {
    /// The rows of `launch_parts` for these files, with each value as it is stored.
    async fn launch_parts(&self, files: &[Part], remote: Option<&SessionContext>) -> Result<RecordBatch> {
        let attempts = self.table(Files::by_case(files.to_vec()), schema::stored(&ATTEMPTS)).lenient();
        let plan = Views::of(self).bind("attempts", Arc::new(attempts)).plan("launch_parts")?;
        let state = remote.map_or_else(|| own_context(&self.project.store).state(), SessionContext::state);
        batch::stack(&schema::stored(plan.schema().as_arrow()), &DataFrame::new(state, plan).collect().await?)
    }

    /// Files with all that `files` hold of these `launches`, and nothing else. None is from before `since`.
    async fn attempts_of(&self, files: &[ResultFile], launches: &HashSet<LaunchKey>, since: i64) -> Result<Vec<Part>> {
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
            let selection = Selection { predicate: Some(Predicate::new(is_theirs, &ATTEMPTS)?), ..Selection::all(&ATTEMPTS) };
            let (rows, launches) = (Files::by_case(mixed).open(&self.reader, &ATTEMPTS).await?.read(selection), launches.clone());
            let rows = rows.map(move |rows| retain_launches(&rows?, |launch| launches.contains(launch)));
            own.insert(0, spool(ATTEMPTS.clone(), rows.boxed()).await?);
        }
        Ok(own)
    }
}
