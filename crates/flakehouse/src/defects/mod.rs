//! Gives defects their ids, keeps those ids through a replay, and logs what opened and closed.
//! When a defect opens or closes is for `sql/refresh/defects.sql` to say.

mod inherit;
mod replay;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::schema::Log;
use crate::sizes::WIDE_CHUNK_ROWS;
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, KeySet, Keys, Part, Selection, Snapshot};
use crate::{Result, batch};

/// How many defects that can no longer change may stay in the file that each refresh rewrites.
const FINISHED_IN_LIVE_FILE: usize = 500;

/// The cases whose checks are made, or made again.
#[derive(Debug, Clone)]
pub(crate) enum Scope {
    None,
    Only(KeySet),
    All,
}

impl Scope {
    pub(crate) fn contains(&self, case_id: &str) -> bool {
        match self {
            Self::None => false,
            Self::Only(cases) => cases.contains(case_id),
            Self::All => true,
        }
    }

    /// Those of `cases` that are in it, and the others.
    pub(crate) fn split(&self, cases: &Keys) -> (Keys, Keys) {
        match self {
            Self::None => (Keys::only(BTreeSet::new()), cases.clone()),
            Self::Only(only) => (cases.among(only), cases.clone().without(only)),
            Self::All => (cases.clone(), Keys::only(BTreeSet::new())),
        }
    }
}

/// A row of `defects`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Defect {
    /// The case's id and a count, such as `3fa9c2d1e0b7a655-2`. It never changes.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub defect_id: String,
    /// The flaky case.
    pub case_id: String,
    /// The case's suite.
    pub suite: String,
    /// The case's name.
    pub name: String,
    /// A title for a ticket.
    pub title: String,
    /// Always `Medium`.
    pub severity: String,
    /// Always `Flakiness`.
    pub category: String,
    /// `open`, `closed` or `false_positive`.
    pub status: String,
    /// The time of the launch whose check opened it.
    pub opened_at: DateTime<Utc>,
    /// That launch.
    pub opened_launch_id: String,
    /// The time of the launch or the decision that closed it.
    pub closed_at: Option<DateTime<Utc>>,
    /// The launch whose check closed it.
    pub closed_launch_id: Option<String>,
    /// `cleared`, `manual`, `false_positive`, `archived` or `recomputed`.
    pub close_reason: Option<String>,
    /// The time of the case's newest launch when it closed.
    pub last_launch_at: Option<DateTime<Utc>>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

impl Defect {
    pub(crate) fn is_open(&self) -> bool {
        self.status == "open"
    }

    fn number(&self) -> u32 {
        self.defect_id.rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    pub(crate) fn closed_for(&self, reason: &str) -> bool {
        self.close_reason.as_deref() == Some(reason)
    }
}

/// Every open defect and each case's latest one. They are the table's last file, so that a
/// refresh reads and writes no more as history grows.
pub(crate) async fn live_defects(snapshot: &Snapshot) -> Result<Vec<Defect>> {
    let parts = snapshot.manifest.parts(Log::Defects.name());
    batch::to_structs(
        &snapshot.reader.read_all(&parts[parts.len().saturating_sub(1)..], &Log::Defects.schema()).await?,
    )
}

impl Snapshot {
    /// The defects in these `files` that `test` accepts, given their case's id and their status.
    pub(crate) async fn defects_in(
        &self,
        files: &[Part],
        test: impl Fn(&str, &str) -> bool,
    ) -> Result<Vec<Defect>> {
        let mut found = Vec::new();
        for file in self.reader.open_all(files).await? {
            let mut batches = file.scan(&Selection::all(file.schema()), WIDE_CHUNK_ROWS);
            while let Some(rows) = batches.try_next().await? {
                let [cases, statuses] = ["case_id", "status"].map(|name| batch::text(&rows, name));
                found.extend(batch::to_structs(&batch::retain(&rows, |row| {
                    test(cases.value(row), statuses.value(row))
                })?)?);
            }
        }
        Ok(found)
    }
}

/// Defects by case, with the openings and closings since they were read.
#[derive(Default)]
pub(crate) struct Defects {
    cases: BTreeMap<String, Vec<Defect>>,
    /// The ids of those that are kept only so that their ids stay theirs.
    withdrawn: HashSet<String>,
    /// The files of the table that were not read, and stay. A replay has read them all.
    untouched: Option<usize>,
    /// Those that can no longer change, once they are too many to stay among the `cases`.
    finished: Option<ParquetWriter>,
    pub(crate) opened: Vec<Defect>,
    pub(crate) closed: Vec<Defect>,
}

fn by_case(defects: impl IntoIterator<Item = Defect>) -> BTreeMap<String, Vec<Defect>> {
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for defect in defects {
        cases.entry(defect.case_id.clone()).or_default().push(defect);
    }
    cases
}

impl Defects {
    /// Enough to go on from where the last check left each case.
    pub(crate) async fn live(snapshot: &Snapshot) -> Result<Self> {
        let withdrawn = snapshot.manifest.parts(Log::WithdrawnDefects.name());
        let (live, withdrawn) =
            futures::try_join!(live_defects(snapshot), snapshot.defects_in(withdrawn, |_, _| true))?;
        let untouched = Some(snapshot.manifest.parts(Log::Defects.name()).len().saturating_sub(1));
        Ok(Self { untouched, ..Self::new(live, withdrawn) })
    }

    fn new(shown: Vec<Defect>, withdrawn: Vec<Defect>) -> Self {
        let ids = withdrawn.iter().map(|defect| defect.defect_id.clone()).collect();
        Self { cases: by_case(shown.into_iter().chain(withdrawn)), withdrawn: ids, ..Self::default() }
    }

    pub(crate) fn open(&self) -> Vec<Defect> {
        self.cases.values().flatten().filter(|defect| defect.is_open()).cloned().collect()
    }

    /// Enters the spans that SQL found.
    pub(crate) fn enter(&mut self, spans: Vec<Defect>) {
        for (case_id, spans) in by_case(spans) {
            let mut stored = self.cases.remove(&case_id).unwrap_or_default();
            spans.into_iter().for_each(|span| self.enter_one(&mut stored, span));
            self.cases.insert(case_id, stored);
        }
    }

    fn enter_one(&mut self, stored: &mut Vec<Defect>, mut span: Defect) {
        let known = stored.iter().position(|defect| defect.defect_id == span.defect_id);
        let was_open = known.map(|at| stored[at].is_open());
        if known.is_none() {
            let number = stored.iter().map(Defect::number).max().unwrap_or(0) + 1;
            span.defect_id = format!("{}-{number}", span.case_id);
        }
        if was_open.is_none() || (was_open == Some(false) && span.is_open()) {
            self.opened.push(span.clone());
        }
        if was_open != Some(false) && !span.is_open() {
            self.closed.push(span.clone());
        }
        self.withdrawn.remove(&span.defect_id);
        match known {
            Some(at) => stored[at] = span,
            None => stored.push(span),
        }
    }

    /// Moves the defects that can no longer change to a file of their own, unless they are few.
    fn shelve(&mut self) -> Result<()> {
        let is_shown = |defect: &Defect| !self.withdrawn.contains(&defect.defect_id);
        let latest =
            |defects: &[Defect]| defects.iter().filter(|defect| is_shown(defect)).map(Defect::number).max();
        let is_finished = |defect: &Defect, latest| {
            is_shown(defect) && !defect.is_open() && Some(defect.number()) != latest
        };
        let count = |defects: &Vec<Defect>| {
            let latest = latest(defects);
            defects.iter().filter(|defect| is_finished(defect, latest)).count()
        };
        if self.cases.values().map(count).sum::<usize>() <= FINISHED_IN_LIVE_FILE {
            return Ok(());
        }
        let mut finished = Vec::new();
        for defects in self.cases.values_mut() {
            let latest = latest(defects);
            finished.extend(defects.extract_if(.., |defect| is_finished(defect, latest)));
            defects.shrink_to_fit();
        }
        let writer = self.finished.take().map_or_else(|| ParquetWriter::new(Log::Defects.schema()), Ok)?;
        self.finished.insert(writer).write(&batch::from_structs(Log::Defects.schema(), &finished)?)
    }

    /// Writes the defects, and logs each event with what `origin` says of its launch.
    pub(crate) async fn write(
        &mut self,
        draft: &mut Draft,
        origin: impl Fn(Option<&str>) -> &'static str,
    ) -> Result<()> {
        // The first commit writes the table even if it is empty, so that other engines find a file.
        let has_file = !draft.manifest.parts(Log::Defects.name()).is_empty();
        if self.untouched.is_some() && self.opened.is_empty() && self.closed.is_empty() && has_file {
            return Ok(());
        }
        self.shelve()?;
        let (withdrawn, live): (Vec<_>, Vec<_>) =
            self.cases.values().flatten().partition(|defect| self.withdrawn.contains(&defect.defect_id));
        let schema = Log::Defects.schema();
        let encode = |defects: &Vec<_>| {
            ParquetWriter::encode(schema.clone(), &batch::from_structs(schema.clone(), defects)?)
        };
        let files = self.finished.take().map(ParquetWriter::finish).into_iter().chain([encode(&live)]);
        draft.set_files(Log::Defects, self.untouched.unwrap_or(0), files.collect::<Result<_>>()?);
        if self.untouched.is_none() {
            let file = (!withdrawn.is_empty()).then(|| encode(&withdrawn));
            draft.set_files(Log::WithdrawnDefects, 0, file.into_iter().collect::<Result<_>>()?);
        }

        let (sequence, now) = (draft.sequence(), Utc::now());
        let openings = self
            .opened
            .iter()
            .map(|d| (d, "opened", Some(d.opened_at), Some(d.opened_launch_id.as_str()), None));
        let closings = self
            .closed
            .iter()
            .map(|d| (d, "closed", d.closed_at, d.closed_launch_id.as_deref(), d.close_reason.as_deref()));
        let events = openings.chain(closings).map(|(defect, event, occurred_at, launch_id, reason)| {
            let Defect { defect_id, case_id, suite, name, .. } = defect;
            let (event_id, origin) = (format!("{defect_id}.{event}.{sequence}"), origin(launch_id));
            Event {
                event_id,
                sequence,
                event,
                defect_id,
                case_id,
                suite,
                name,
                launch_id,
                reason,
                origin,
                occurred_at,
                recorded_at: now,
            }
        });
        let events = batch::from_structs(Log::DefectEvents.schema(), &events.collect::<Vec<_>>())?;
        draft.append(Log::DefectEvents, &events).await
    }
}

#[derive(Serialize)]
struct Event<'a> {
    event_id: String,
    sequence: u64,
    event: &'a str,
    defect_id: &'a str,
    case_id: &'a str,
    suite: &'a str,
    name: &'a str,
    launch_id: Option<&'a str>,
    reason: Option<&'a str>,
    origin: &'a str,
    occurred_at: Option<DateTime<Utc>>,
    recorded_at: DateTime<Utc>,
}

impl Draft {
    /// Opens a closed defect again, under its id.
    pub(crate) async fn reopen(&mut self, defect: Defect) -> Result<Vec<Defect>> {
        let open = Defect {
            status: "open".into(),
            closed_at: None,
            closed_launch_id: None,
            close_reason: None,
            last_launch_at: None,
            ..defect
        };
        let mut defects = Defects::live(self).await?;
        defects.enter(vec![open]);
        defects.write(self, |_| "triage").await?;
        Ok(defects.opened)
    }
}
