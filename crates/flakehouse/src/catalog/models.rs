//! The models of one project: the files of `sql/`, and the team's own.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

use super::{Kept, Model, ModelError};
use crate::Settings;
use crate::scan::Outcomes;
use crate::schema::Log;
use crate::store::manifest::Manifest;

// The tables that a refresh needs for its own work.
pub(crate) const CASE_SCORES: &str = "case_scores";
pub(crate) const CASE_PATHS: &str = "case_paths";
pub(crate) const LATEST_TRACKS: &str = "latest_tracks";
pub(crate) const DECIDING_TRACKS: &str = "deciding_tracks";
pub(crate) const LAUNCH_INDEX: &str = "launch_index";
pub(crate) const OUTCOMES: &str = "case_outcomes";
pub(crate) const NOTABLE_ATTEMPTS: &str = "notable_attempts";
pub(crate) const LAUNCH_TOTALS: &str = "launch_totals";
pub(crate) const LAUNCH_CHECKS: &str = "launch_checks";
pub(crate) const JOB_FAILURES: &str = "job_failures";
pub(crate) const CASE_VERDICTS: &str = "case_verdicts";
pub(crate) const INCIDENTS: &str = "incidents";

// Two that no model defines: the runs that the team's `per_case` models read, and those from before
// `expired_before` that windows still reach.
pub(crate) const MODEL_RUNS: &str = "model_runs";
pub(crate) const EXPIRED_RUNS: &str = "expired_runs";

/// The tables that no SQL file defines, logs aside.
pub(super) const BASE_TABLES: [&str; 4] = ["attempts", "aliased_attempts", "models", "tables"];

pub(super) static SQL: Dir = include_dir!("$CARGO_MANIFEST_DIR/sql");

/// By the file's bare name. Users see those that lie in no subfolder.
static BUILT_IN: LazyLock<BTreeMap<String, Arc<Model>>> = LazyLock::new(|| {
    let folders = SQL.dirs().filter(|folder| !folder.path().ends_with("macros"));
    let files =
        folders.flat_map(Dir::files).map(|file| (file, false)).chain(SQL.files().map(|file| (file, true)));
    let models = files.filter_map(|(file, is_public)| {
        let name = file.path().file_name()?.to_str()?.strip_suffix(".sql")?;
        Some((name.into(), Arc::new(Model::new(name, file.contents_utf8()?, false, is_public))))
    });
    models.collect()
});

/// The text of `sql/<name>.sql`, such as `score_history` or `refresh/defects`.
pub fn view_sql(name: &str) -> Option<&'static str> {
    SQL.get_file(format!("{name}.sql"))?.contents_utf8()
}

/// The file of `sql/` that defines a table, a step or a table macro: its name for [`view_sql`], and its text.
pub fn sql_file(table: &str) -> Option<(&'static str, &'static str)> {
    let files = SQL.files().chain(SQL.dirs().flat_map(Dir::files));
    let mut files =
        files.filter_map(|file| Some((file.path().to_str()?.strip_suffix(".sql")?, file.contents_utf8()?)));
    files.find(|(path, sql)| match path.starts_with("macros") {
        true => sql.contains(&format!("MACRO {table}(")),
        false => path.rsplit('/').next() == Some(table),
    })
}

#[derive(Debug, Clone)]
pub(crate) struct Models {
    pub(crate) settings: Settings,
    team: BTreeMap<String, Arc<Model>>,
}

impl Models {
    pub(crate) fn of(manifest: &Manifest) -> Self {
        let team = manifest
            .models
            .iter()
            .map(|(name, sql)| (name.clone(), Arc::new(Model::new(name, sql, true, true))));
        Self { settings: manifest.settings.clone(), team: team.collect() }
    }

    /// The names of the tables that users see in every project.
    pub(crate) fn built_in_names() -> impl Iterator<Item = &'static str> {
        let files = BUILT_IN.values().filter(|model| model.is_public).map(|model| model.name.as_str());
        BASE_TABLES.into_iter().chain(Log::PUBLIC.map(Log::name)).chain(files)
    }

    /// One of the files of `sql/`, which the caller knows to exist.
    pub(crate) fn built_in(name: &str) -> &'static Arc<Model> {
        &BUILT_IN[name]
    }

    /// Refuses a name that a team's model cannot have.
    pub(crate) fn check_name(name: &str) -> Result<(), ModelError> {
        let is_plain = |letter: u8| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == b'_';
        if name.len() > 63
            || !name.starts_with(|first: char| first.is_ascii_lowercase())
            || !name.bytes().all(is_plain)
        {
            return Err(ModelError::Name(name.into()));
        }
        Self::built_in_names()
            .all(|taken| taken != name)
            .then_some(())
            .ok_or_else(|| ModelError::Reserved(name.into()))
    }

    pub(crate) fn team(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.team.values()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Model>> {
        BUILT_IN.values().chain(self.team.values())
    }

    pub(crate) fn materialized(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.all().filter(|model| model.kept != Kept::View)
    }

    pub(crate) fn by_id(&self, id: &str) -> Option<&Arc<Model>> {
        self.all().find(|model| model.id == id)
    }

    /// The model that a name stands for in a built-in file, or in SQL `from_outside`.
    pub(super) fn resolve(&self, name: &str, from_outside: bool) -> Option<&Arc<Model>> {
        let team = self.team.get(name).filter(|_| from_outside);
        let is_log = Log::PUBLIC.iter().any(|log| log.name() == name);
        team.or_else(|| BUILT_IN.get(name).filter(|model| !is_log && (model.is_public || !from_outside)))
    }

    /// Changes with the model's SQL, with any SQL that this reads, and with the settings in them.
    pub(crate) fn hash(&self, model: &Model) -> String {
        // Checks are events: other settings, or another verdict, apply from a case's next one.
        let is_check = [CASE_SCORES, LAUNCH_CHECKS].contains(&model.id.as_str());
        let mut reached = BTreeMap::new();
        self.reach(model, !is_check, is_check, &mut reached);
        let mut hasher = Sha256::new();
        if model.id == OUTCOMES {
            hasher.update(Outcomes::FORM);
        }
        for (model, with_settings) in reached.into_values() {
            let Ok(parsed) = model.parsed() else { continue };
            hasher.update(parsed.digest);
            for name in parsed.placeholders.iter().filter(|_| with_settings) {
                hasher
                    .update(format!("{:?}", self.settings.placeholder(name).map(|value| value.to_string())));
            }
        }
        hex::encode(&hasher.finalize()[..16])
    }

    /// Notes each model that `model` reads, and whether its settings reach `model` without a refresh between.
    fn reach<'a>(
        &'a self,
        model: &'a Model,
        with_settings: bool,
        is_check: bool,
        reached: &mut BTreeMap<&'a str, (&'a Model, bool)>,
    ) {
        if reached.get(model.id.as_str()).is_some_and(|(_, before)| *before || !with_settings) {
            return;
        }
        reached.insert(&model.id, (model, with_settings));
        let names = model.parsed().into_iter().flat_map(|parsed| &parsed.relations);
        for read in names.filter_map(|name| self.resolve(name, model.is_team)) {
            if !(is_check && read.id == "judged_flaky") {
                self.reach(
                    read,
                    with_settings && matches!(read.kept, Kept::View | Kept::Stored),
                    is_check,
                    reached,
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashes(team: &[(&str, &str)], setting: (&str, &str)) -> BTreeMap<String, String> {
        let settings = Settings::default().with(&[(setting.0.into(), setting.1.into())]).unwrap();
        let models = team.iter().map(|&(name, sql)| (name.into(), sql.into())).collect();
        let models = Models::of(&Manifest { settings, models, ..Manifest::default() });
        models.materialized().map(|model| (model.id.clone(), models.hash(model))).collect()
    }

    #[test]
    fn a_hash_follows_the_views_and_settings_that_a_model_reads() {
        let model = ("m", "-- @materialize per_case\n-- @last 5\nSELECT case_id FROM v");
        let with = |view, setting| hashes(&[model, ("v", view)], setting);
        let before = with("SELECT * FROM score_history", ("window", "25"));
        let changed = |after: BTreeMap<String, String>| {
            after.into_iter().filter(|(id, hash)| before[id] != *hash).map(|(id, _)| id).collect::<Vec<_>>()
        };
        assert_eq!(changed(with("SELECT * FROM case_runs", ("window", "25"))), ["models/m"]);
        assert_eq!(changed(with("SELECT * FROM score_history", ("threshold", "9"))), ["models/m"]);
        assert!(changed(with("SELECT * FROM score_history", ("target_flake_rate", "5%"))).is_empty());
    }

    #[test]
    fn no_two_built_in_files_share_a_name() {
        let folders = SQL.dirs().filter(|folder| !folder.path().ends_with("macros"));
        assert_eq!(BUILT_IN.len(), folders.flat_map(Dir::files).chain(SQL.files()).count());
    }
}
