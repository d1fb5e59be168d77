//! What can be announced.

use arrow::array::AsArray;
use arrow::datatypes::TimestampMicrosecondType;
use chrono::{DateTime, Utc};
use datafusion::scalar::ScalarValue;
use flakehouse::render::{printable, rows_as};
use flakehouse::{Project, restarting};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::cursor::{LOOK_BACK, Position};
use super::{NotifyError, Target};
use crate::mount::beneath;

/// An event's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Detected,
    Closed,
    Broken,
    FixConfirmed,
    FixRefuted,
    MuteEnding,
}

impl Kind {
    pub(super) const ALL: [Self; 6] =
        [Self::Detected, Self::Closed, Self::Broken, Self::FixConfirmed, Self::FixRefuted, Self::MuteEnding];

    /// Its word in a variable, its `type` in a webhook, and its name for people.
    pub(super) fn words(self) -> [&'static str; 3] {
        match self {
            Self::Detected => ["detected", "flaky_test.detected", "Flaky Test Detected"],
            Self::Closed => ["closed", "flaky_test.closed", "Defect Closed"],
            Self::Broken => ["broken", "test.broken", "Test Broken on Main"],
            Self::FixConfirmed => ["fix_confirmed", "fix.confirmed", "Fix Confirmed"],
            Self::FixRefuted => ["fix_refuted", "fix.refuted", "Fix Refuted"],
            Self::MuteEnding => ["mute_ending", "mute.ending", "Mute Ends Soon"],
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.words()[2]
    }

    /// Whether someone has work to do.
    pub(super) fn is_trouble(self) -> bool {
        !matches!(self, Self::Closed | Self::FixConfirmed)
    }
}

/// A row of `events.sql`. What it serializes is the webhook's `data`.
#[derive(Serialize, Deserialize)]
pub(super) struct Event {
    #[serde(skip_serializing)]
    pub(super) kind: Kind,
    #[serde(skip_serializing)]
    pub(super) event_id: String,
    /// An event has either its place in the log of defects, or the state that it stands for.
    #[serde(skip_serializing)]
    pub(super) sequence: Option<i64>,
    #[serde(skip_serializing)]
    pub(super) state: Option<String>,
    #[serde(skip_serializing)]
    pub(super) recorded_at: DateTime<Utc>,
    #[serde(default)]
    pub(super) project: String,
    pub(super) case_id: String,
    suite: String,
    name: String,
    pub(super) owners: Option<Vec<String>>,
    pub(super) defect_id: Option<String>,
    title: Option<String>,
    severity: Option<String>,
    category: Option<String>,
    status: Option<String>,
    opened_at: Option<DateTime<Utc>>,
    pub(super) launch_id: Option<String>,
    flaky_score: Option<f64>,
    passes: Option<i64>,
    failures: Option<i64>,
    reason: Option<String>,
    commit_sha: Option<String>,
    pub(super) issue_url: Option<String>,
    /// The flakes that share its cause, for a tracker that gives them one issue.
    #[serde(skip)]
    pub(super) cluster: Option<Cluster>,
    /// The case's page in the dashboard.
    pub(super) url: Option<String>,
}

/// A row of `clusters.sql`.
#[derive(Clone, Deserialize)]
pub(super) struct Cluster {
    pub(super) case_id: String,
    pub(super) cluster_id: String,
    pub(super) evidence: String,
    /// The issues of all its cases.
    pub(super) issue_urls: Vec<Option<String>>,
}

impl Event {
    /// Gives the `events` their clusters, if one of them may need an issue. That reads the history.
    pub(super) async fn find_clusters(project: &Project, events: &mut [Self]) -> flakehouse::Result<()> {
        if events.iter().any(|event| event.kind.is_trouble() && event.issue_url.is_none()) {
            let read =
                || async { rows_as(project.session().await?.sql(include_str!("clusters.sql")).await?).await };
            let clusters: Vec<Cluster> = restarting(read).await?;
            for event in events {
                event.cluster = clusters.iter().find(|row| row.case_id == event.case_id).cloned();
            }
        }
        Ok(())
    }

    /// Takes note that the issue at `url` was told of this case, in this cluster.
    pub(super) fn learn(&mut self, (case_id, cluster): &(String, Option<Cluster>), url: &str) {
        if self.case_id == *case_id {
            self.issue_url = Some(url.into());
        }
        if let Some((own, other)) = self.cluster.as_mut().zip(cluster.as_ref())
            && own.cluster_id == other.cluster_id
        {
            own.issue_urls.push(Some(url.into()));
        }
    }

    /// An issue's title.
    pub(super) fn title(&self) -> String {
        printable(&self.title.clone().unwrap_or_else(|| format!("{}: {}", self.kind.name(), self.name)))
            .into_owned()
    }

    /// The logged events after `from`, then the states that `target` may want, and the newest launch's time.
    pub(super) async fn after(
        project: &Project,
        from: &Position,
        target: &Target,
    ) -> Result<(Vec<Self>, Option<DateTime<Utc>>), NotifyError> {
        let wants = |kind| target.audience.kinds.contains(&kind);
        let time = |time: DateTime<Utc>| {
            ScalarValue::TimestampMicrosecond(Some(time.timestamp_micros()), Some("UTC".into()))
        };
        let values: Vec<(&str, ScalarValue)> = vec![
            ("since", time(from.since)),
            (
                "newest_launch",
                time(from.newest_launch.unwrap_or_else(|| from.since.max(Utc::now() - LOOK_BACK))),
            ),
            ("sequence", from.sequence.into()),
            ("event_id", ScalarValue::Utf8View(Some(from.event_id.clone()))),
            ("broken", wants(Kind::Broken).into()),
            ("fixes", (wants(Kind::FixConfirmed) || wants(Kind::FixRefuted)).into()),
            ("mutes", wants(Kind::MuteEnding).into()),
        ];
        let read = || async {
            let session = project.session().await?;
            let newest = session.sql("SELECT max(launch_time) FROM main_launches").await?.collect().await?;
            let newest = newest
                .iter()
                .flat_map(|rows| rows.column(0).as_primitive::<TimestampMicrosecondType>())
                .flatten()
                .next();
            let frame = session.sql(include_str!("events.sql")).await?;
            let events: Vec<Self> = rows_as(frame.with_param_values(values.clone())?).await?;
            Ok((events, newest.and_then(DateTime::from_timestamp_micros)))
        };
        let (mut events, newest) = restarting(read).await?;
        events.sort_by_key(|event| {
            (event.sequence.unwrap_or(i64::MAX), event.event_id.clone(), event.state.clone())
        });
        for event in &mut events {
            event.project = project.name().into();
            event.owners.get_or_insert_default();
            let page = ["projects", project.name(), "cases", &event.case_id];
            event.url = target.dashboard.as_ref().map(|base| beneath(base, &page).into());
        }
        Ok((events, newest))
    }

    /// The same at every try and for every target, and unique among projects too.
    pub(super) fn id(&self) -> String {
        format!("evt_{}", within_project(&self.project, &self.event_id))
    }

    /// The same for every event of the case.
    pub(super) fn case_label(&self) -> String {
        format!("case_{}", within_project(&self.project, &self.case_id))
    }

    /// The suite and name, on one line.
    pub(super) fn case(&self) -> String {
        let separator = if self.suite.is_empty() { "" } else { " › " };
        printable(&format!("{}{separator}{}", self.suite, self.name)).into_owned()
    }

    /// What happened, on one line, such as "score 40%: 15 passed, 10 failed". It may hold users' text.
    pub(super) fn detail(&self) -> String {
        let what =
            match (self.kind, self.reason.as_deref(), self.flaky_score.zip(self.passes).zip(self.failures)) {
                (Kind::Detected, _, Some(((score, passes), failures))) => {
                    format!("score {:.0}%: {passes} passed, {failures} failed", score * 100.0)
                }
                (Kind::Closed, Some("cleared"), _) => "cleared by a check".into(),
                (Kind::Closed, Some("manual"), _) => "closed by a person".into(),
                (_, Some(reason), _) => reason.into(),
                _ => "no score at present".into(),
            };
        let owners = self.owners.as_ref().filter(|owners| !owners.is_empty());
        let owners = owners.map_or(String::new(), |owners| format!(" · owned by {}", owners.join(" ")));
        printable(&format!("{what}{owners}")).into_owned()
    }
}

/// A name for `id` that no other project's has.
pub(super) fn within_project(project: &str, id: &str) -> String {
    hex::encode(&Sha256::new().chain_update(project).chain_update([31]).chain_update(id).finalize()[..16])
}
