//! Takes what is new in a file that is no plain upload: another program's, one that was sent
//! before, or a compaction's that no manifest here has listed.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use arrow::array::RecordBatch;
use arrow::row::{RowConverter, SortField};
use datafusion::prelude::{ident, lit};
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::{Intake, Sound, part_of};
use crate::scan::{Files, Merge};
use crate::schema::ATTEMPTS;
use crate::sizes::CHUNK_ROWS;
use crate::store::manifest::{Examined, LaunchKey, ResultFile};
use crate::store::order::retain_launches;
use crate::store::writer::AttemptsWriter;
use crate::store::{Arrival, Draft, Predicate, Selection};
use crate::upload::{Table, prepare};
use crate::{Error, Result, batch};

/// What a file has that the project does not.
struct Novelty {
    /// The file itself, or a copy of the new rows, if there are any.
    rows: Option<Sound>,
    /// Whether the project has every one of its rows already.
    is_stored: bool,
}

impl Intake {
    /// `keys` has the commit that last took each upload.
    pub(super) async fn adopt(
        &mut self,
        draft: &mut Draft,
        arrival: Arrival,
        keys: &mut HashMap<String, u64>,
    ) -> Result<()> {
        let (object, key) = match arrival {
            Arrival::Repeat { object, taken, .. } if !draft.has_removed_since(taken) => {
                draft.manifest.superseded.insert(object.location.to_string());
                self.repeats += 1;
                return Ok(());
            }
            Arrival::Repeat { object, key, .. } => (object, Some(key)),
            Arrival::Stray { object } => (object, None),
            Arrival::Upload { object, .. } | Arrival::Foreign { object } => {
                return self.convert(draft, &object, keys).await;
            }
        };
        let Some(sound) = Sound::examine(&draft.reader, part_of(&object), true).await? else {
            return self.convert(draft, &object, keys).await;
        };
        let Novelty { rows, is_stored } = draft.novelty(sound, key.is_some()).await?;
        if is_stored {
            draft.manifest.superseded.insert(object.location.to_string());
        } else if rows.as_ref().is_none_or(|rows| !rows.part.is_stored()) {
            draft.manifest.foreign.insert(object.location.to_string(), Examined::new(&object, None));
        }
        match rows {
            Some(rows) => {
                let backfill = key.is_none() || rows.launches.len() > 1;
                let key = key.or((!rows.part.is_stored()).then(|| object.location.to_string()));
                self.add(draft, rows, key, backfill);
            }
            None => self.repeats += usize::from(key.is_some()),
        }
        Ok(())
    }

    /// Takes a sorted copy of the file, or sets the file aside.
    async fn convert(
        &mut self,
        draft: &mut Draft,
        object: &ObjectMeta,
        keys: &mut HashMap<String, u64>,
    ) -> Result<()> {
        let mut table = download(draft, object).await?;
        let (key, store) = (table.key()?, draft.project.store.clone());
        let (copy, rejected) = match prepare(&store, table).await {
            Ok(Some(copy)) => (Sound::examine(&draft.reader, copy.part, true).await?, None),
            Ok(None) => (None, None),
            Err(Error::Upload(cause)) => (None, Some(cause.to_string())),
            Err(error) => return Err(error),
        };
        if let Some(copy) = copy {
            let rows = match keys.insert(key.clone(), draft.sequence()) {
                None => Some(copy),
                Some(taken) if draft.has_removed_since(taken) => draft.novelty(copy, true).await?.rows,
                Some(_) => None,
            };
            match rows {
                Some(rows) => {
                    let backfill = rows.launches.len() > 1;
                    self.add(draft, rows, Some(key), backfill);
                }
                None => self.repeats += 1,
            }
        }
        self.warnings.extend(rejected.iter().map(|cause| format!("set aside {cause}")));
        draft.manifest.foreign.insert(object.location.to_string(), Examined::new(object, rejected));
        Ok(())
    }
}

impl Draft {
    /// Whether attempts that the commit `taken` took may have been deleted or lost since.
    fn has_removed_since(&self, taken: u64) -> bool {
        self.manifest.lost_at > taken
            || self.manifest.deleted_launches.iter().any(|deletion| deletion.sequence > taken)
    }

    /// Holds a file against the project's attempts, row by row. Expired attempts stay out, and so do
    /// deleted launches, unless the file `is_resent`. Such a file may have got another time and link.
    async fn novelty(&self, sound: Sound, is_resent: bool) -> Result<Novelty> {
        let Sound { part, span, launches } = &sound;
        let may_share = |file: &&ResultFile| match &file.span.launch {
            Some(launch) => launches.contains(launch),
            None => is_resent || file.span.first <= span.last && span.first <= file.span.last,
        };
        let stored = Files::by_case(
            self.manifest.results.iter().filter(may_share).map(|file| file.part.clone()).collect(),
        );
        let ids = launches.iter().map(|launch| lit(launch.launch_id.as_str()));
        let of_its_launches = Selection {
            predicate: Some(Predicate::new(ident("launch_id").in_list(ids.collect(), false), &ATTEMPTS)?),
            ..Selection::all(&ATTEMPTS)
        };
        let sources = [
            stored.open(&self.reader, &ATTEMPTS).await?.read(of_its_launches),
            self.reader.open(part).await?.scan(&Selection::all(&ATTEMPTS), CHUNK_ROWS),
        ];
        let compared = batch::only(&ATTEMPTS, |name| {
            name != "job_id" && !(is_resent && matches!(name, "launch_time" | "url"))
        });
        let converter = RowConverter::new(
            compared.fields().iter().map(|field| SortField::new(field.data_type().clone())).collect(),
        )?;
        let bytes = |rows: &RecordBatch| {
            Result::<_>::Ok(converter.convert_columns(batch::conform(rows, &compared)?.columns())?)
        };
        let deleted: HashSet<&LaunchKey> = self
            .manifest
            .deleted_launches
            .iter()
            .map(|deletion| &deletion.launch)
            .filter(|_| !is_resent)
            .collect();
        let horizon = self.manifest.expired_before.map_or(i64::MIN, |time| time.timestamp_micros());

        let (mut chunks, mut writer) =
            (Merge::new(sources.map(|rows| (rows, CHUNK_ROWS))), AttemptsWriter::new()?);
        let mut is_stored = true;
        while let Some(chunk) = chunks.next().await? {
            let (stored, rows) =
                (bytes(&batch::stack(&ATTEMPTS, &chunk[0])?)?, batch::stack(&ATTEMPTS, &chunk[1])?);
            let (stored, own): (HashSet<_>, _) = (stored.iter().collect(), bytes(&rows)?);
            let new = batch::retain(&rows, |row| !stored.contains(&own.row(row)))?;
            is_stored &= new.num_rows() == 0;
            let new = batch::retain(&new, |row| batch::times(&new)[row] >= horizon)?;
            writer.write(&retain_launches(&new, |launch| !deleted.contains(launch))?)?;
        }
        let rows = match writer.finish()? {
            Some((copy, _)) if copy.rows == part.rows => Some(sound),
            Some((copy, _)) => Sound::examine(&self.reader, copy, true).await?,
            None => None,
        };
        Ok(Novelty { rows, is_stored })
    }
}

async fn download(draft: &Draft, object: &ObjectMeta) -> Result<Table> {
    let mut content = tempfile::tempfile()?;
    let mut parts = draft.project.store.objects().get(&object.location).await?.into_stream();
    while let Some(bytes) = parts.try_next().await? {
        content.write_all(&bytes)?;
    }
    std::io::Seek::rewind(&mut content)?;
    // Whoever put the file there has stored its output already.
    Ok(Table { name: object.location.to_string(), content, options: None, keeps_output: true })
}
