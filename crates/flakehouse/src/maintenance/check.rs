//! Holds the manifest, the files and the tables against each other, and repairs what it finds.

use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::row::{RowConverter, SortField};
use futures::TryStreamExt;
use serde::Serialize;

use crate::catalog::{CASE_SCORES, LAUNCH_CHECKS, LAUNCH_INDEX, Model, Models, OUTCOMES, Views};
use crate::refresh::Rebuild;
use crate::schema::{ATTEMPTS, Log};
use crate::sizes::CHUNK_ROWS;
use crate::store::{Arrival, Draft, Part, Selection, Snapshot};
use crate::{Changes, Error, Project, Result, StoreError, batch, restarting};

/// Something that a check found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The path of a file, or the name of a table.
    pub subject: String,
    /// What is the matter with it.
    pub problem: String,
    /// Whether it makes an answer wrong or fail. The rest is good to know.
    pub is_damage: bool,
}

/// What a check found, and what a repair did about it.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The files that were read.
    pub files: usize,
    /// What is the matter with the project now.
    pub findings: Vec<Finding>,
    /// The damage that a repair removed.
    pub repaired: Vec<Finding>,
    /// What that changed.
    #[serde(flatten)]
    pub changes: Changes,
}

impl Checked {
    /// Whether it found no damage.
    pub fn is_sound(&self) -> bool {
        !self.findings.iter().any(|finding| finding.is_damage)
    }

    fn note(&mut self, subject: impl ToString, problem: impl ToString, is_damage: bool) {
        self.findings.push(Finding { subject: subject.to_string(), problem: problem.to_string(), is_damage });
    }
}

impl Project {
    /// Reads every file that the manifest lists and each Delta log, and builds the tables again to compare them with
    /// the stored ones. It changes nothing.
    pub async fn check(&self) -> Result<Checked> {
        restarting(|| async {
            let mut checked = Checked::default();
            let sequence = self.version(0).await?.max(self.newest_copy().await?);
            let path = self.layout.manifest(sequence);
            match self.read_manifest(&path).await {
                _ if sequence == 0 => {}
                Err(Error::Store(StoreError::Manifest { source, .. })) => {
                    checked.note(&path, format!("it is damaged: {source}"), true)
                }
                Err(error) if error.is_stale() && self.version(0).await? <= sequence => {
                    checked.note(&path, "it is missing", true)
                }
                read => drop(read?),
            }
            match self.snapshot().await {
                Err(Error::Store(StoreError::Manifest { .. })) => {}
                snapshot => snapshot?.check(&mut checked).await?,
            }
            Ok(checked)
        })
        .await
    }

    /// Checks, then sets damaged files aside, takes what waits, and builds the tables again. What it
    /// returns is a second check, with the findings of the first that are gone.
    pub async fn repair(&self) -> Result<Checked> {
        let (first, mut changes) = (self.check().await?, Changes::default());
        if first.is_sound() {
            return Ok(first);
        }
        changes.warnings.extend(self.restore_manifest().await?);
        let mut found = first.findings;
        // With no manifest to go by, the first check could not look at the files.
        found.extend(self.check().await?.findings);
        for Finding { subject, problem, .. } in found.iter().filter(|finding| finding.is_damage) {
            changes.warnings.extend(restarting(|| self.set_aside(subject, problem)).await?);
        }
        changes = changes.and(self.refresh().await?);
        if !self.check().await?.is_sound() {
            changes = changes.and(self.recompute().await?);
        }
        restarting(|| async { self.draft().await?.repair_logs().await }).await?;
        self.sweep(self.store.retention).await?;
        let second = self.check().await?;
        let gone =
            found.into_iter().filter(|finding| finding.is_damage && !second.findings.contains(finding));
        let repaired = itertools::Itertools::unique_by(gone, |finding| finding.subject.clone()).collect();
        Ok(Checked { repaired, changes, ..second })
    }
}

impl Snapshot {
    async fn check(&self, checked: &mut Checked) -> Result<()> {
        // They come first, since each later commit changes them.
        let (logs, manifest, views) = (self.faulty_logs().await?, &self.manifest, Views::of(self));
        let attempts = manifest
            .results
            .iter()
            .map(|file| &file.part)
            .chain(manifest.merged.iter().map(|copy| &copy.part));
        let mut files: Vec<_> = attempts.map(|part| (part, true, true)).collect();
        for (table, parts) in &manifest.tables {
            let by_case = views.models.by_id(table).is_some_and(|model| model.is_by_case());
            files.extend(parts.iter().map(|part| (part, by_case, false)));
        }
        for (part, by_case, has_attempts) in files {
            checked.files += 1;
            if let Err(error) = self.check_file(part, by_case, has_attempts).await {
                // A compaction may have removed it since.
                let is_doubtful = error.is_stale() && !self.is_newest().await?;
                let Some((_, cause)) = error.unreadable_file().filter(|_| !is_doubtful) else {
                    return Err(error);
                };
                checked.note(&part.path, cause, true);
            }
        }
        let files_are_sound = checked.is_sound();
        logs.into_iter().for_each(|(folder, fault)| checked.note(folder, fault, true));

        for arrival in self.arrivals().await? {
            let (object, part) =
                (arrival.object(), Part::stored(arrival.object().location.clone(), arrival.object().size, 0));
            let read = async {
                self.check_file(
                    &Part::stored(part.path.clone(), part.bytes, self.reader.open(&part).await?.rows()),
                    false,
                    false,
                )
                .await
            };
            match (read.await, &arrival) {
                (Err(error @ Error::Store(StoreError::File { .. })), _) => {
                    checked.note(&object.location, error.unreadable_file().unwrap_or_default().1, true);
                }
                (Err(error), _) => return Err(error),
                (Ok(()), Arrival::Stray { .. }) => {
                    checked.note(&object.location, "the manifest does not list it", true)
                }
                (Ok(()), _) => checked.note(&object.location, "it waits for a refresh", false),
            }
        }
        for (path, cause) in
            manifest.foreign.iter().filter_map(|(path, file)| Some((path, file.rejected.as_ref()?)))
        {
            checked.note(path, format!("it is set aside: {cause}"), false);
        }
        for model in views.models.all() {
            if let Some(cause) = views.error(model) {
                checked.note(&model.name, format!("the model has failed: {cause}"), false);
            }
        }
        if files_are_sound && manifest.sequence > 0 {
            self.check_tables(&views, checked).await?;
        }
        Ok(())
    }

    async fn check_file(&self, part: &Part, by_case: bool, has_attempts: bool) -> Result<()> {
        let file = self.reader.open(part).await?;
        let columns = if has_attempts { &*ATTEMPTS } else { file.schema() };
        let batches = file.scan(&Selection { by_case, ..Selection::all(columns) }, CHUNK_ROWS);
        match batches.try_fold(0, |rows, batch| async move { Ok(rows + batch.num_rows() as u64) }).await? {
            rows if rows == part.rows => Ok(()),
            rows => Err(file.damaged(format!("it has {rows} rows, and had {}", part.rows))),
        }
    }

    async fn check_tables(&self, views: &Views, checked: &mut Checked) -> Result<()> {
        let mut replayed = Draft(self.clone());
        replayed.replay(&Rebuild::EVERYTHING, false, None).await?;
        // A check is an event: it had the settings of its day, and an archived case missed some.
        let archives = batch::text(&self.read(Log::Triage).await?, "action")
            .iter()
            .any(|action| action == Some("archive"));
        let checks_differ = archives || !self.manifest.settings_replayed;
        // The other tables follow from the checks as they were.
        let mut rebuilt = replayed.clone();
        if checks_differ {
            rebuilt = Draft(self.clone());
            rebuilt.replay(&Rebuild::UNBUILT, false, None).await?;
        }
        // Until its launches are listed, a table has the time of each shard.
        let is_unlisted = views.built(Models::built_in(LAUNCH_INDEX)).is_none();
        let waits = is_unlisted && !replayed.manifest.uneven.is_empty();
        for model in views.models.materialized() {
            let is_check = [CASE_SCORES, LAUNCH_CHECKS].contains(&model.id.as_str());
            match views.built(model) {
                None if self.manifest.results.is_empty() => {}
                None => checked.note(&model.name, "the table waits for a refresh to build it", false),
                // The outcomes cannot be read without their launches.
                Some(built) if built.error.is_some() || model.id == OUTCOMES && is_unlisted => {}
                Some(_)
                    if self.digest(model).await?
                        == if is_check { &replayed } else { &rebuilt }.digest(model).await? => {}
                Some(_) if waits => {
                    checked.note(&model.name, "the table waits for a refresh to build it", false)
                }
                Some(_) if is_check && checks_differ => {
                    checked.note(
                        &model.name,
                        "a recompute would change the table, as it may after settings or archiving",
                        false,
                    );
                }
                Some(_) => checked.note(&model.name, "the table does not agree with the attempts", true),
            }
        }
        Ok(())
    }

    /// The same for the same rows in any order. Sums of floats depend on that order, so floats are left out.
    async fn digest(&self, model: &Model) -> Result<(usize, u64)> {
        let schema = self.manifest.definitions[&model.id].schema()?;
        let columns = batch::only(&schema, |name| {
            schema.field_with_name(name).is_ok_and(|field| !field.data_type().is_floating())
        });
        let converter = RowConverter::new(
            columns.fields().iter().map(|field| SortField::new(field.data_type().clone())).collect(),
        )?;
        let mut batches =
            self.files(model).open(&self.reader, &columns).await?.read(Selection::all(&columns));
        let (mut count, mut sum) = (0, 0u64);
        while let Some(rows) = batches.try_next().await? {
            count += rows.num_rows();
            for row in converter.convert_columns(rows.columns())?.iter() {
                let mut hasher = DefaultHasher::new();
                row.hash(&mut hasher);
                sum = sum.wrapping_add(hasher.finish());
            }
        }
        Ok((count, sum))
    }
}
