//! How far one target has come in one project's events.
//!
//! Each change creates the next numbered file, so of two senders only one goes on.

use std::collections::BTreeSet;
use std::io::Cursor as Content;

use chrono::{DateTime, TimeDelta, Utc};
use flakehouse::{Project, Store, restarting};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::NotifyError;
use super::event::{Event, Kind};

/// A new target hears of the last day, and not of years of history.
pub(super) const LOOK_BACK: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    /// Events recorded before this are not for the target.
    pub(super) since: DateTime<Utc>,
    /// With `event_id`, the last event delivered.
    pub(super) sequence: i64,
    pub(super) event_id: String,
    /// The tries since the last success, one under way included.
    pub(super) tries: u32,
    /// The end of a back-off, or of a sender's claim.
    pub(super) not_before: DateTime<Utc>,
    /// The states that are no news any more.
    #[serde(default)]
    pub(super) announced: BTreeSet<String>,
    /// The types that it has been following, so that any state not among those is new.
    #[serde(default)]
    pub(super) followed: BTreeSet<Kind>,
    /// The time of the newest launch at the last round that left nothing waiting.
    #[serde(default)]
    pub(super) newest_launch: Option<DateTime<Utc>>,
    /// The GitHub issues that it has written to, and is yet to close.
    #[serde(default)]
    pub(super) issues: BTreeSet<String>,
}

impl Position {
    pub(super) fn pass(&mut self, event: &Event) {
        self.announced.extend(event.state.iter().flat_map(|state| [state.clone(), event.event_id.clone()]));
        if let Some(sequence) = event.sequence {
            (self.sequence, self.event_id) = (sequence, event.event_id.clone());
        }
    }
}

pub(super) struct Cursor {
    store: Store,
    folder: Path,
    /// 0 before the first save.
    number: u64,
    pub(super) position: Position,
}

impl Cursor {
    pub(super) async fn load(project: &Project, target: &str) -> Result<Self, NotifyError> {
        let (store, folder) = (project.store().clone(), project.state_folder("notify").join(target));
        let newest = restarting(|| async {
            let files: Vec<_> = store.objects().list(Some(&folder)).try_collect().await?;
            let numbers =
                files.iter().filter_map(|file| file.location.filename()?.strip_suffix(".json")?.parse().ok());
            let Some(number) = numbers.max() else { return Ok(None) };
            Ok(Some((number, store.objects().get(&file(&folder, number)).await?.bytes().await?)))
        });
        let (number, position) = match newest.await? {
            None => (0, Position { since: Utc::now() - LOOK_BACK, ..Position::default() }),
            Some((number, json)) => {
                let damaged =
                    |source| NotifyError::Cursor { path: file(&folder, number).to_string(), source };
                (number, serde_json::from_slice(&json).map_err(damaged)?)
            }
        };
        Ok(Self { store, folder, number, position })
    }

    /// Counts a try, and has the target to itself for it. False as for [`Self::save`].
    pub(super) async fn claim(&mut self) -> flakehouse::Result<bool> {
        self.position.tries = self.position.tries.saturating_add(1);
        self.position.not_before = Utc::now() + super::deliver::CLAIM;
        self.save().await
    }

    /// Stores the position. False means that another sender has changed it meanwhile.
    pub(super) async fn save(&mut self) -> flakehouse::Result<bool> {
        let json = serde_json::to_vec(&self.position).expect("a position is plain data");
        let ours = file(&self.folder, self.number + 1);
        if !self.store.create(&ours, Content::new(json)).await? {
            return Ok(false);
        }
        // Old numbers are deleted, so a slow sender can create one again. Only the highest counts.
        let files: Vec<_> =
            self.store.objects().list(Some(&self.folder)).map_ok(|file| file.location).try_collect().await?;
        let newest = files.iter().filter(|path| path.extension() == Some("json")).max();
        for old in files.iter().filter(|path| Some(*path) < newest) {
            match self.store.objects().delete(old).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.number += 1;
        Ok(newest == Some(&ours))
    }
}

fn file(folder: &Path, number: u64) -> Path {
    folder.clone().join(format!("{number:012}.json"))
}
