//! Gives defects their ids, keeps those ids through a replay, and logs what opened and closed.
//! When a defect opens or closes is for `sql/refresh/defects.sql` to say.

mod inherit;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use arrow::array::RecordBatch;
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use self::inherit::{Past, inherit};
use crate::schema::Log;
use crate::sizes::CHUNK_ROWS;
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, KeySet, Keys, Selection, Snapshot};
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

/// Defects by case, with the openings and closings since they were read.
pub(crate) struct Defects {
    cases: BTreeMap<String, Vec<Defect>>,
    /// The ids of those that are kept only so that their ids stay theirs.
    withdrawn: HashSet<String>,
    /// What the event log says of each, in a replay.
    past: Option<HashMap<String, Past>>,
    /// The files of the table that were not read, and stay.
    untouched: usize,
    pub(crate) opened: Vec<Defect>,
    pub(crate) closed: Vec<Defect>,
}

fn by_case(defects: Vec<Defect>) -> BTreeMap<String, Vec<Defect>> {
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for defect in defects {
        cases.entry(defect.case_id.clone()).or_default().push(defect);
    }
    cases
}

impl Defects {
    /// Enough to go on from where the last check left each case.
    pub(crate) async fn live(snapshot: &Snapshot) -> Result<Self> {
        let untouched = snapshot.manifest.parts(Log::Defects.name()).len().saturating_sub(1);
        Ok(Self { untouched, ..Self::new(snapshot, live_defects(snapshot).await?, None).await? })
    }

    /// Every defect, under the present name of its case.
    pub(crate) async fn whole(snapshot: &Snapshot) -> Result<Self> {
        let (defects, aliases) =
            futures::try_join!(snapshot.read(Log::Defects), snapshot.read(Log::CaseAliases))?;
        let all = Self::new(snapshot, batch::to_structs(&defects)?, Some(&aliases)).await?;
        let (mut past, events) = (HashMap::new(), Selection::all(&Log::DefectEvents.schema()));
        for part in snapshot.manifest.parts(Log::DefectEvents.name()) {
            let mut batches = snapshot.reader.open(part).await?.scan(&events, CHUNK_ROWS);
            while let Some(rows) = batches.try_next().await? {
                Past::note(&mut past, &rows);
            }
        }
        Ok(Self { past: Some(past), ..all })
    }

    async fn new(
        snapshot: &Snapshot,
        mut defects: Vec<Defect>,
        aliases: Option<&RecordBatch>,
    ) -> Result<Self> {
        let withdrawn: Vec<Defect> = batch::to_structs(&snapshot.read(Log::WithdrawnDefects).await?)?;
        let ids = withdrawn.iter().map(|defect| defect.defect_id.clone()).collect();
        defects.extend(withdrawn);
        if let Some(aliases) = aliases {
            let rows: HashMap<_, _> = batch::text(aliases, "old_case_id").iter().flatten().zip(0..).collect();
            for defect in &mut defects {
                if let Some(&row) = rows.get(defect.case_id.as_str()) {
                    [defect.case_id, defect.suite, defect.name] = ["case_id", "suite", "name"]
                        .map(|column| batch::text(aliases, column).value(row).into());
                }
            }
        }
        Ok(Self {
            cases: by_case(defects),
            withdrawn: ids,
            past: None,
            untouched: 0,
            opened: Vec::new(),
            closed: Vec::new(),
        })
    }

    pub(crate) fn open(&self) -> Vec<Defect> {
        self.cases.values().flatten().filter(|defect| defect.is_open()).cloned().collect()
    }

    /// Enters the spans that SQL found. For the `replayed` cases they are all that there ever were.
    /// Nothing is known of the time before `horizon`, and `seen` is the time of the newest launch
    /// before this commit, in microseconds.
    pub(crate) fn enter(
        &mut self,
        spans: Vec<Defect>,
        replayed: &Scope,
        horizon: Option<DateTime<Utc>>,
        seen: Option<i64>,
    ) {
        let expired =
            |time: Option<DateTime<Utc>>| time.zip(horizon).is_some_and(|(time, horizon)| time < horizon);
        let mut spans = by_case(spans);
        let cases: Vec<String> = itertools::merge(self.cases.keys(), spans.keys()).cloned().collect();
        for case_id in itertools::Itertools::dedup(cases.into_iter()) {
            let mut spans = spans.remove(&case_id).unwrap_or_default();
            let mut stored = self.cases.remove(&case_id).unwrap_or_default();
            if let Some(past) = self.past.as_ref().filter(|_| replayed.contains(&case_id)) {
                let inherited =
                    inherit(&mut spans, &stored, past, seen, |defect| expired(Some(defect.opened_at)));
                let orphans = stored.iter_mut().filter(|defect| !inherited.contains(&defect.defect_id));
                orphans
                    .filter(|defect| !expired(defect.last_launch_at))
                    .for_each(|defect| self.retire(defect));
            }
            for span in spans {
                self.enter_one(&mut stored, span);
            }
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

    /// Closes a defect that the replay did not find. A person's reason for closing it stands. One that
    /// nobody ever saw open can be in no ticket, and leaves the table.
    fn retire(&mut self, defect: &mut Defect) {
        let was_open = defect.is_open();
        if was_open || defect.closed_for("cleared") {
            (defect.status, defect.close_reason) = ("closed".into(), Some("recomputed".into()));
            let past = self.past.as_ref().and_then(|past| past.get(&defect.defect_id));
            self.withdrawn
                .extend(past.filter(|past| !was_open && past.is_hindsight).map(|_| defect.defect_id.clone()));
        }
        if was_open {
            defect.closed_at = Some(Utc::now());
            self.closed.push(defect.clone());
        }
    }

    /// Writes the defects, and logs each event with what `origin` says of its launch.
    pub(crate) async fn write(
        &self,
        draft: &mut Draft,
        origin: impl Fn(Option<&str>) -> &'static str,
    ) -> Result<()> {
        // The first commit writes the table even if it is empty, so that other engines find a file.
        let has_file = !draft.manifest.parts(Log::Defects.name()).is_empty();
        if self.past.is_none() && self.opened.is_empty() && self.closed.is_empty() && has_file {
            return Ok(());
        }
        let (mut live, mut finished, mut withdrawn) = (Vec::new(), Vec::new(), Vec::new());
        for defects in self.cases.values() {
            let (hidden, shown): (Vec<_>, Vec<_>) =
                defects.iter().partition(|defect| self.withdrawn.contains(&defect.defect_id));
            let latest = shown.iter().map(|defect| defect.number()).max();
            for defect in shown {
                let is_live = defect.is_open() || Some(defect.number()) == latest;
                if is_live { &mut live } else { &mut finished }.push(defect);
            }
            withdrawn.extend(hidden);
        }
        if finished.len() <= FINISHED_IN_LIVE_FILE {
            live.append(&mut finished);
        }
        let schema = Log::Defects.schema();
        let encode = |defects: &Vec<_>| {
            ParquetWriter::encode(schema.clone(), &batch::from_structs(schema.clone(), defects)?)
        };
        let filled = |defects| Some(defects).filter(|defects: &&Vec<_>| !defects.is_empty()).into_iter();
        draft.set_files(
            Log::Defects,
            self.untouched,
            filled(&finished).chain([&live]).map(encode).collect::<Result<_>>()?,
        );
        if self.past.is_some() {
            draft.set_files(Log::WithdrawnDefects, 0, filled(&withdrawn).map(encode).collect::<Result<_>>()?);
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
        defects.enter(vec![open], &Scope::None, None, None);
        defects.write(self, |_| "triage").await?;
        Ok(defects.opened)
    }
}
