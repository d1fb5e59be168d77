//! Takes the files that have arrived under `results/` into a draft.

use std::collections::{BTreeSet, HashMap, HashSet};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::Utf8View;
use chrono::DateTime;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use super::Changes;
use crate::schema::{ATTEMPTS, columns};
use crate::sizes::CHUNK_ROWS;
use crate::store::manifest::{LaunchKey, ResultFile, Span};
use crate::store::order::Launches;
use crate::store::{Arrival, Draft, Key, Keys, OPENING, Part, Reader, Selection};
use crate::{Error, Result, StoreError, batch};

/// The launches and cases that some attempts are of.
#[derive(Debug, Clone, Default)]
pub(super) struct Contents {
    pub(super) launches: HashSet<LaunchKey>,
    pub(super) cases: BTreeSet<String>,
}

impl Contents {
    pub(super) fn note(&mut self, rows: &RecordBatch) {
        let cases = batch::text(rows, "case_id");
        for same in batch::stretches(cases) {
            if !self.cases.contains(cases.value(same.start)) {
                self.cases.insert(cases.value(same.start).into());
            }
        }
        self.launches.extend(Launches::of(rows).owned());
    }

    pub(super) async fn of(reader: &Reader, files: &[ResultFile]) -> Result<Self> {
        let (mut contents, keys) =
            (Self::default(), Selection::all(&columns(&[("case_id launch_id environment", Utf8View)])));
        for file in files {
            let mut batches = reader.open(&file.part).await?.scan(&keys, 8 * CHUNK_ROWS);
            while let Some(rows) = batches.try_next().await? {
                contents.note(&rows);
            }
        }
        Ok(contents)
    }
}

/// A file of attempts that can be read in place.
pub(super) struct Sound {
    pub(super) part: Part,
    pub(super) span: Span,
    pub(super) contents: Contents,
}

impl Sound {
    /// Gives nothing unless Flakehouse wrote the file. If it `verifies`, it decodes every page and
    /// checks the order, and takes nothing from the footer on trust.
    pub(super) async fn examine(reader: &Reader, mut part: Part, verifies: bool) -> Result<Option<Self>> {
        let examine = async {
            let file = reader.open(&part).await?;
            let is_ours = file.schema().fields().iter().all(|field| batch::has(&ATTEMPTS, field.name()));
            let Some(mut span) = file.span().filter(|_| is_ours && file.rows() > 0) else { return Ok(None) };
            let mut contents =
                Contents { launches: span.launch.iter().cloned().collect(), ..Contents::default() };
            if verifies {
                let (mut first, mut last) = (i64::MAX, i64::MIN);
                contents.launches.clear();
                let mut batches =
                    file.scan(&Selection::sorted(&ATTEMPTS, Key::Case, Keys::default()), 8 * CHUNK_ROWS);
                while let Some(rows) = batches.try_next().await? {
                    contents.note(&rows);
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
                span.launch = itertools::Itertools::exactly_one(contents.launches.iter()).ok().cloned();
            }
            span.labelled = batch::has(file.schema(), "labels");
            Ok(Some((file.rows(), span, contents)))
        };
        match examine.await {
            Err(Error::Store(StoreError::File { .. })) | Ok(None) => Ok(None),
            Err(error) => Err(error),
            Ok(Some((rows, span, contents))) => {
                part.rows = rows;
                Ok(Some(Self { part, span, contents }))
            }
        }
    }
}

/// What the arrivals came to.
#[derive(Clone, Default)]
pub(super) struct Intake {
    /// The files that were added to the manifest.
    pub(super) files: Vec<ResultFile>,
    pub(super) contents: Contents,
    /// By launch id, whether it came only as old history.
    pub(super) backfilled: HashMap<String, bool>,
    /// Uploads that had been taken before.
    pub(super) repeats: usize,
    pub(super) warnings: Vec<String>,
}

impl Intake {
    /// Unless it `verifies`, only an upload's footer is read, so its contents are not listed.
    pub(super) async fn take(draft: &mut Draft, arrivals: Vec<Arrival>, verifies: bool) -> Result<Self> {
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

    pub(super) fn add(
        &mut self,
        draft: &mut Draft,
        Sound { part, span, contents }: Sound,
        key: Option<String>,
        backfill: bool,
    ) {
        self.warnings.extend(span.future_warning());
        let file = ResultFile { part, span, key, taken: draft.sequence() };
        draft.manifest.results.push(file.clone());
        self.files.push(file);
        for launch in contents.launches {
            *self.backfilled.entry(launch.launch_id.clone()).or_insert(true) &= backfill;
            self.contents.launches.insert(launch);
        }
        self.contents.cases.extend(contents.cases);
    }

    /// What caused a defect's event at this launch, if it is one that arrived.
    pub(super) fn origin(&self, launch_id: Option<&str>) -> Option<&'static str> {
        Some(if *self.backfilled.get(launch_id?)? { "backfill" } else { "upload" })
    }

    pub(super) fn changes(&self) -> Changes {
        Changes {
            uploads: self.files.len(),
            repeats: self.repeats,
            warnings: self.warnings.clone(),
            ..Changes::default()
        }
    }
}

/// A file whose rows have not been counted yet.
pub(super) fn part_of(object: &ObjectMeta) -> Part {
    Part::stored(object.location.clone(), object.size, 0)
}
