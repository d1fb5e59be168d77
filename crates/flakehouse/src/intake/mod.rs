//! Takes the files that have arrived under `results/` into a draft.

mod adopt;
mod merge;
mod repair;

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use crate::schema::ATTEMPTS;
use crate::sizes::CHUNK_ROWS;
use crate::store::manifest::{LaunchKey, ResultFile, Span, latest_time};
use crate::store::order::Launches;
use crate::store::{Arrival, Draft, Keys, OPENING, Part, Reader, Selection};
use crate::{Changes, Error, Result, StoreError, batch};

/// A file of attempts that can be read in place.
struct Sound {
    part: Part,
    span: Span,
    launches: HashSet<LaunchKey>,
}

impl Sound {
    /// Gives nothing unless Flakehouse wrote the file, by a sound clock. If it `verifies`, it decodes every page and
    /// checks the order, and takes nothing from the footer on trust.
    async fn examine(reader: &Reader, mut part: Part, verifies: bool) -> Result<Option<Self>> {
        let examine = async {
            let file = reader.open(&part).await?;
            let is_ours = file.schema().fields().iter().all(|field| batch::has(&ATTEMPTS, field.name()));
            let Some(mut span) = file.span().filter(|_| is_ours && file.rows() > 0) else { return Ok(None) };
            let mut launches: HashSet<_> = span.launch.iter().cloned().collect();
            if verifies {
                let (mut first, mut last) = (i64::MAX, i64::MIN);
                launches.clear();
                let mut batches = file.scan(&Selection::of_cases(&ATTEMPTS, Keys::default()), 8 * CHUNK_ROWS);
                while let Some(rows) = batches.try_next().await? {
                    launches.extend(Launches::of(&rows).owned());
                    (first, last) = batch::times(&rows)
                        .iter()
                        .fold((first, last), |(first, last), &time| (first.min(time), last.max(time)));
                }
                let Some(times) =
                    DateTime::from_timestamp_micros(first).zip(DateTime::from_timestamp_micros(last))
                else {
                    return Ok(None);
                };
                (span.first, span.last) = times;
                span.launch = itertools::Itertools::exactly_one(launches.iter()).ok().cloned();
            }
            Ok((span.last <= latest_time(Utc::now())).then(|| (file.rows(), span, launches)))
        };
        match examine.await {
            Err(Error::Store(StoreError::File { .. })) | Ok(None) => Ok(None),
            Err(error) => Err(error),
            Ok(Some((rows, span, launches))) => {
                part.rows = rows;
                Ok(Some(Self { part, span, launches }))
            }
        }
    }
}

/// What the arrivals came to.
#[derive(Clone, Default)]
pub(crate) struct Intake {
    /// The files that were added to the manifest.
    pub(crate) files: Vec<ResultFile>,
    /// By launch id, whether it came only as old history.
    pub(crate) backfilled: HashMap<String, bool>,
    /// Uploads that had been taken before.
    repeats: usize,
    warnings: Vec<String>,
}

impl Intake {
    /// Unless it `verifies`, only an upload's footer is read, so its launches may not be known.
    pub(crate) async fn take(draft: &mut Draft, arrivals: Vec<Arrival>, verifies: bool) -> Result<Self> {
        let (mut intake, mut others) = (Self::default(), Vec::new());
        let reader = draft.reader.clone();
        let mut examined = stream::iter(arrivals)
            .map(move |arrival| {
                let reader = reader.clone();
                let examine = async move {
                    let Arrival::Upload { object, .. } = &arrival else { return Ok((arrival, None)) };
                    Sound::examine(&reader, part_of(object), verifies).await.map(|sound| (arrival, sound))
                };
                async { datafusion::common::runtime::SpawnedTask::spawn(examine).join_unwind().await? }
            })
            .buffered(OPENING)
            .boxed();
        while let Some(next) = examined.try_next().await? {
            match next {
                (Arrival::Upload { key, backfill, .. }, Some(sound)) => {
                    intake.add(draft, sound, Some(key), backfill)
                }
                (other, _) => others.push(other),
            }
        }
        if !others.is_empty() {
            let mut keys = draft.taken_keys().await?;
            for arrival in others {
                intake.adopt(draft, arrival, &mut keys).await?;
            }
        }
        Ok(intake)
    }

    fn add(
        &mut self,
        draft: &mut Draft,
        Sound { part, span, launches }: Sound,
        key: Option<String>,
        backfill: bool,
    ) {
        let file = ResultFile { part, span, key, taken: draft.sequence() };
        draft.manifest.results.push(file.clone());
        self.files.push(file);
        for launch in launches {
            *self.backfilled.entry(launch.launch_id).or_insert(true) &= backfill;
        }
    }

    /// What caused a defect's event at this launch, if it is one that arrived.
    pub(crate) fn origin(&self, launch_id: Option<&str>) -> Option<&'static str> {
        Some(if *self.backfilled.get(launch_id?)? { "backfill" } else { "upload" })
    }

    pub(crate) fn changes(&self) -> Changes {
        Changes {
            uploads: self.files.len(),
            repeats: self.repeats,
            warnings: self.warnings.clone(),
            ..Changes::default()
        }
    }
}

/// A file whose rows have not been counted yet.
fn part_of(object: &ObjectMeta) -> Part {
    Part::stored(object.location.clone(), object.size, 0)
}
