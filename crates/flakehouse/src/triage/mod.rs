//! People's decisions. Each is a record in the append-only table `triage`, committed with its effect.

mod aliases;
mod experiment;
mod mute;
mod owners;
mod reopen;
mod settings;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use flakehouse_reports::{Attempt, Status, Trace};
use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

pub(crate) use self::aliases::Alias;
pub use self::experiment::Experiment;
pub use self::owners::CodeOwners;
use self::reopen::reopenable;
use crate::case::find_row;
use crate::defects::{Scope, live_defects};
use crate::intake::Intake;
use crate::refresh::{Edit, Rebuild};
use crate::schema::Log;
use crate::store::Draft;
use crate::store::order::Launches;
use crate::{Case, Changes, Launch, Project, Result, batch, restarting};

/// Something that a person decides. A case is named as for [`Project::find_case`].
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Decision {
    /// Closes an open defect. If the case is still flagged at its next upload, a new one opens.
    CloseDefect { defect_id: String, false_positive: bool },
    /// Takes back a person's closing of a defect, unless its case has had another since. If archiving
    /// the case closed it, the case is as if it had never been archived.
    ReopenDefect { defect_id: String },
    /// Unflags a case, closes its defect and stops its checks.
    Archive { case: String },
    /// Has an archived case checked again, from its next upload.
    Restore { case: String },
    /// Puts a case first in the order to fix, or takes that back.
    Critical { case: String, critical: bool },
    /// Claims that a case is fixed, from this commit or else from now on. `fix_checks` follows the claim.
    Fixed { case: String, commit: Option<String> },
    /// Has the gate excuse a case's failures, by default for 14 days and at most for 90. It replaces an earlier mute.
    Mute { case: String, until: Option<DateTime<Utc>> },
    /// Ends a mute.
    Unmute { case: String },
    /// Notes the address of a case's issue in a tracker.
    Issue { case: String, url: String },
    /// Keeps the finding of an experiment with a case.
    Isolated { case: String, experiment: Experiment },
    /// Replaces the rules that give cases their owners.
    Owners(CodeOwners),
    /// Has the runs of `old` count as runs of `new`, and replays that case.
    Alias { old: String, new: String },
    /// Records a result obtained by hand, as a launch of its own unless `launch` names one.
    ManualResult { case: String, status: Status, launch: Option<Launch> },
    /// Changes settings, given as pairs of a name and a typed-in value.
    Settings(Vec<(String, String)>),
    /// Removes a launch's attempts for good, and recomputes. It can then be uploaded again.
    /// The environment is needed only if the id has several.
    DeleteLaunch { launch_id: String, environment: Option<String> },
}

/// Who decides, and why.
#[derive(Debug, Clone)]
pub struct Signature {
    /// A person's name, or a token's.
    pub author: String,
    /// The reason, for whoever reads the record later.
    pub note: Option<String>,
}

/// The result of a decision.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Decided {
    /// The `record_id` in `triage`.
    pub record_id: String,
    /// The case that it was about.
    pub case: Option<Case>,
    /// The defects that opened or closed because of it.
    #[serde(flatten)]
    pub changes: Changes,
}

/// A decision that cannot be taken.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TriageError {
    #[error("no case has the id or name {0:?}")]
    NoSuchCase(String),
    #[error("{text:?} matches {matches} cases; give an id or more of the name:{}",
        examples.iter().map(|case| format!("\n  {}  {case}", case.case_id)).join(""))]
    AmbiguousCase { text: String, matches: usize, examples: Vec<Case> },
    #[error("{} is in the future, so every attempt is from before it; nothing was removed", .0.format("%FT%TZ"))]
    FutureHorizon(chrono::DateTime<chrono::Utc>),
    #[error("a mute must end within the next {} days, not at {}", mute::LONGEST.num_days(), .0.format("%FT%TZ"))]
    MuteEnd(DateTime<Utc>),
    #[error("there is no defect {0:?}")]
    NoSuchDefect(String),
    #[error("the defect {0} is already closed")]
    DefectClosed(String),
    #[error(
        "the defect {0} cannot be reopened: it is open, no person closed it, or its case has since been archived, restored or given another"
    )]
    NotReopened(String),
    #[error("{place}: {cause}")]
    Owners { place: String, cause: String },
    #[error("a commit is a hash or a name with no spaces, not {0:?}")]
    Commit(String),
    #[error("{case} is already {state}")]
    Unchanged { case: Case, state: &'static str },
    #[error("the old and the new name are the same case: {0}")]
    SameCase(Case),
    #[error("there is no launch {0:?}")]
    NoSuchLaunch(String),
    #[error("the launch {launch_id:?} ran in several environments; choose one of {environments:?}")]
    AmbiguousLaunch { launch_id: String, environments: Vec<String> },
}

/// A row of `triage`.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Record {
    pub(crate) record_id: String,
    sequence: u64,
    recorded_at: DateTime<Utc>,
    author: String,
    pub(crate) action: &'static str,
    #[serde(flatten)]
    case: Option<Case>,
    defect_id: Option<String>,
    note: Option<String>,
    pub(crate) detail: Option<String>,
    pub(crate) launch_id: Option<String>,
    launch_time: Option<DateTime<Utc>>,
    pub(crate) environment: Option<String>,
}

impl Record {
    pub(crate) fn new(signature: &Signature) -> Self {
        let (author, note) = (signature.author.clone(), signature.note.clone());
        Self { record_id: Uuid::new_v4().simple().to_string(), author, note, ..Self::default() }
    }

    /// Notes the case and its newest launch, after which a recompute replays the decision.
    fn about(&mut self, scores: &RecordBatch, row: usize) {
        let seen = scores["last_seen_at"].as_primitive::<TimestampMicrosecondType>().value(row);
        self.case = Some(Case::at(scores, row));
        self.launch_time = DateTime::from_timestamp_micros(seen);
        self.launch_id = Some(batch::text(scores, "last_launch_id").value(row).into());
        self.environment = Some(batch::text(scores, "last_environment").value(row).into());
    }

    /// Whether an earlier try, whose outcome was unknown, did commit this record.
    pub(crate) async fn is_in(&self, draft: &Draft) -> Result<bool> {
        let records = draft.read(Log::Triage).await?;
        Ok(batch::text(&records, "record_id").iter().any(|id| id == Some(&self.record_id)))
    }

    pub(crate) async fn append_to(&self, draft: &mut Draft) -> Result<()> {
        let record = Self { sequence: draft.sequence(), recorded_at: Utc::now(), ..self.clone() };
        draft.append(Log::Triage, &batch::from_structs(Log::Triage.schema(), &[record])?).await
    }
}

impl Project {
    /// Refreshes, so that the decision meets the newest launch, then records and applies it.
    pub async fn decide(&self, decision: &Decision, signature: &Signature) -> Result<Decided> {
        self.decide_as(decision, Record::new(signature)).await
    }

    /// Like [`Self::decide`]. The same decision with the same `key` is taken once, however often it is sent.
    pub async fn decide_once(
        &self,
        decision: &Decision,
        signature: &Signature,
        key: &str,
    ) -> Result<Decided> {
        let record_id = hex::encode(&Sha256::digest(format!("{key:?} {decision:?} {signature:?}"))[..16]);
        self.decide_as(decision, Record { record_id, ..Record::new(signature) }).await
    }

    async fn decide_as(&self, decision: &Decision, record: Record) -> Result<Decided> {
        let mut warnings = self.refresh().await?.warnings;
        let (case, mut changes) = match decision {
            Decision::DeleteLaunch { launch_id, environment } => {
                (None, self.delete_launch(launch_id, environment.as_deref(), record.clone()).await?)
            }
            Decision::ManualResult { case, status, launch } => {
                self.record_result(case, *status, launch.as_ref(), record.clone()).await?
            }
            _ => self.commit_decision(decision, &record).await?,
        };
        changes.warnings.append(&mut warnings);
        if matches!(decision, Decision::Settings(changes) if changes.iter().any(|(key, _)| key.ends_with("branches")))
        {
            changes.warnings.extend(self.unmatched_branches(&self.settings().await?).await?);
        }
        Ok(Decided { record_id: record.record_id, case, changes })
    }

    async fn commit_decision(&self, decision: &Decision, record: &Record) -> Result<(Option<Case>, Changes)> {
        let deciding = Deciding { decision, record, case: OnceLock::new() };
        let changes = match decision {
            Decision::Alias { .. } | Decision::Settings(_) => self.rebuild(&deciding, None).await?,
            Decision::ReopenDefect { defect_id } if self.closed_by_archiving(defect_id).await? => {
                self.rebuild(&deciding, None).await?
            }
            _ => {
                let commit = self.repairing(|| async {
                    let mut draft = self.draft().await?;
                    if draft.has_unbuilt_tables() {
                        // A file has been set aside since the refresh.
                        self.refresh().await?;
                        draft = self.draft().await?;
                    }
                    if deciding.apply(&mut draft).await?.is_none() {
                        return Ok(Changes::default());
                    }
                    let changes = match decision {
                        Decision::ReopenDefect { defect_id } => {
                            let closed = reopenable(&draft, defect_id).await?;
                            Changes { opened: draft.reopen(closed).await?, ..Changes::default() }
                        }
                        Decision::ManualResult { .. }
                        | Decision::Fixed { .. }
                        | Decision::Mute { .. }
                        | Decision::Unmute { .. }
                        | Decision::Issue { .. }
                        | Decision::Isolated { .. }
                        | Decision::Owners(_) => Changes::default(),
                        _ => draft.apply(&Intake::default()).await?,
                    };
                    draft.commit().await.map(|()| changes)
                });
                commit.await?
            }
        };
        Ok((deciding.case.into_inner(), changes))
    }

    async fn closed_by_archiving(&self, defect_id: &str) -> Result<bool> {
        let live = restarting(|| async { live_defects(&self.snapshot().await?).await }).await?;
        Ok(live.iter().any(|defect| defect.defect_id == defect_id && defect.closed_for("archived")))
    }

    async fn record_result(
        &self,
        case: &str,
        status: Status,
        launch: Option<&Launch>,
        mut record: Record,
    ) -> Result<(Option<Case>, Changes)> {
        let case = self.find_case(case).await?;
        let mut launch = launch.cloned().unwrap_or_else(|| Launch::new(""));
        if launch.id.is_empty() {
            launch.id = format!("manual-{}", &record.record_id[..12]);
        }
        // A new launch counts like any other, also where only some branches do. A known one keeps its branch.
        let earlier = self.refresh().await?;
        let known = restarting(|| async { self.snapshot().await?.launches().await }).await?;
        if !Launches::of(&known).keys.contains(&(&launch.id, &launch.environment)) {
            launch.branch = launch.branch.or(self.settings().await?.listed_branches().first().cloned());
        }
        let message = record.note.clone().filter(|_| status.is_failure());
        let (suite, name) = (case.suite.clone(), case.name.clone());
        let attempt = Attempt {
            suite,
            name,
            file: None,
            attempt: 1,
            status,
            duration_ms: None,
            message,
            trace: Trace::default(),
        };
        let content = format!("manual {} {status}", case.case_id);
        self.upload_attempts(&launch, "manual", &[attempt], (&[], &[]), content.as_bytes()).await?;

        (record.action, record.case, record.detail) = ("manual_result", Some(case), Some(status.to_string()));
        (record.launch_id, record.environment) = (Some(launch.id), Some(launch.environment));
        let decision = Decision::ManualResult { case: String::new(), status, launch: None };
        let (case, _) = self.commit_decision(&decision, &record).await?;
        Ok((case, earlier.and(self.refresh().await?)))
    }
}

struct Deciding<'a> {
    decision: &'a Decision,
    record: &'a Record,
    /// The case that it turned out to be about.
    case: OnceLock<Case>,
}

#[async_trait]
impl Edit for Deciding<'_> {
    async fn apply(&self, draft: &mut Draft) -> Result<Option<Rebuild>> {
        if self.record.is_in(draft).await? {
            return Ok(None);
        }
        let mut record = self.record.clone();
        let rebuild = match self.decision {
            Decision::Settings(changes) => settings::change(draft, changes, &mut record)?,
            decision => describe(draft, decision, &mut record).await?,
        };
        record.append_to(draft).await?;
        record.case.map(|case| self.case.set(case));
        Ok(Some(rebuild))
    }
}

/// Fills in the record of a decision about a case.
async fn describe(draft: &mut Draft, decision: &Decision, record: &mut Record) -> Result<Rebuild> {
    let scores = draft.scores().await?;
    let mut toggle = |case: &str, column: &str, to: bool, action, state| {
        let row = find_row(&scores, case)?;
        if scores[column].as_boolean().value(row) == to {
            return Err(TriageError::Unchanged { case: Case::at(&scores, row), state });
        }
        record.about(&scores, row);
        record.action = action;
        Ok(())
    };
    match decision {
        Decision::Archive { case } => {
            toggle(case, "archived", true, "archive", "archived")?;
            let is_its = |id: &str| record.case.as_ref().is_some_and(|case| case.case_id == id);
            let mut live = live_defects(draft).await?.into_iter();
            let open = live.find(|defect| defect.is_open() && is_its(&defect.case_id));
            record.defect_id = open.map(|defect| defect.defect_id);
        }
        Decision::Restore { case } => toggle(case, "archived", false, "restore", "active")?,
        Decision::Critical { case, critical: true } => {
            toggle(case, "critical", true, "critical", "critical")?
        }
        Decision::Critical { case, .. } => toggle(case, "critical", false, "not_critical", "not critical")?,
        Decision::CloseDefect { defect_id, false_positive } => {
            let live = live_defects(draft).await?;
            let Some(defect) = live.iter().find(|defect| defect.defect_id == *defect_id && defect.is_open())
            else {
                let all = draft.read(Log::Defects).await?;
                let exists = batch::text(&all, "defect_id").iter().any(|id| id == Some(defect_id));
                let refusal = if exists { TriageError::DefectClosed } else { TriageError::NoSuchDefect };
                return Err(refusal(defect_id.clone()).into());
            };
            record.about(&scores, find_row(&scores, &defect.case_id)?);
            record.action = if *false_positive { "false_positive" } else { "close" };
            record.defect_id = Some(defect_id.clone());
        }
        Decision::ReopenDefect { defect_id } => {
            let defect = reopenable(draft, defect_id).await?;
            record.about(&scores, find_row(&scores, &defect.case_id)?);
            (record.action, record.defect_id) = ("reopen", Some(defect_id.clone()));
            if defect.closed_for("archived") {
                // Only a replay gives the case the checks that it missed.
                let checked = Scope::Only(BTreeSet::from([defect.case_id.clone()]).into());
                draft.reopen(defect).await?;
                return Ok(Rebuild { checked, tables: true });
            }
        }
        Decision::Fixed { case, commit } => {
            let commit = commit.as_deref().map(str::trim);
            if let Some(wrong) = commit.filter(|text| text.is_empty() || text.contains(char::is_whitespace)) {
                return Err(TriageError::Commit(wrong.into()).into());
            }
            record.about(&scores, find_row(&scores, case)?);
            (record.action, record.detail) = ("fixed", commit.map(String::from));
        }
        Decision::Mute { case, until } => {
            let case = draft.find_case(case).await?;
            find_row(&scores, &case.case_id).into_iter().for_each(|row| record.about(&scores, row));
            record.case = Some(case);
            (record.action, record.detail) = ("mute", Some(mute::end(*until)?));
        }
        Decision::Unmute { case } => {
            let case = draft.find_case(case).await?;
            if !mute::is_muted(draft, &case.case_id).await? {
                return Err(TriageError::Unchanged { case, state: "unmuted" }.into());
            }
            (record.action, record.case) = ("unmute", Some(case));
        }
        Decision::Issue { case, url } => {
            record.about(&scores, find_row(&scores, case)?);
            (record.action, record.detail) = ("issue", Some(url.clone()));
        }
        Decision::Isolated { case, experiment } => {
            let row = find_row(&scores, case)?;
            record.about(&scores, row);
            record.action = "isolate";
            experiment.append_to(draft, &Case::at(&scores, row), record).await?;
        }
        Decision::Owners(owners) => {
            (record.action, record.detail) = ("owners", Some(format!("rules: {}", owners.rules())));
            draft.replace(Log::OwnerRules, &batch::from_structs(Log::OwnerRules.schema(), &owners.rows)?)?;
        }
        Decision::Alias { old, new } => {
            let (old, new) = (find_row(&scores, old)?, Case::at(&scores, find_row(&scores, new)?));
            record.about(&scores, old);
            (record.action, record.detail) = ("alias", Some(new.case_id.clone()));
            let old = Case::at(&scores, old);
            if old == new {
                return Err(TriageError::SameCase(old).into());
            }
            return draft.alias(&[(old, new)]).await;
        }
        // Their effect is elsewhere; only the record is left to write.
        Decision::ManualResult { .. } | Decision::DeleteLaunch { .. } | Decision::Settings(_) => {}
    }
    Ok(Rebuild::UNBUILT)
}
