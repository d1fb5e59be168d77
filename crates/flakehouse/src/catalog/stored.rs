//! What a snapshot holds of the tables.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::Utf8View;

use super::{LAUNCH_INDEX, LAUNCH_TOTALS, Model, Models, OUTCOMES, Views};
use crate::scan::{Files, Picked};
use crate::schema::{Log, columns, time};
use crate::store::{Keys, Part, Snapshot};
use crate::{Result, batch};

impl Snapshot {
    /// The files of a materialized table.
    pub(crate) fn files(&self, model: &Model) -> Files {
        let files = self.manifest.parts(&model.id).to_vec();
        match model.id.as_str() {
            OUTCOMES => Files::Outcomes {
                files,
                launches: self.manifest.parts(LAUNCH_INDEX).to_vec(),
                picked: Picked::Every,
            },
            _ if model.is_by_case() => Files::by_case(files),
            _ => Files::Unordered(files),
        }
    }

    /// These files of attempts as they are stored; or if `aliased`, under the present names of their cases, and
    /// with one time, commit and branch for each launch.
    pub(crate) fn attempts(&self, files: Vec<Part>, aliased: bool) -> Files {
        if !aliased {
            return Files::by_case(files);
        }
        let [aliases, launches] =
            [Log::CaseAliases.name(), LAUNCH_INDEX].map(|table| self.manifest.parts(table).to_vec());
        Files::ByCase {
            files,
            unchecked: Vec::new(),
            aliases,
            launches,
            uneven: self.manifest.uneven.clone(),
        }
    }

    pub(crate) fn has_unbuilt_tables(&self) -> bool {
        let views = Views::of(self);
        views.models.materialized().any(|model| views.built(model).is_none())
    }

    /// Whether there is anything to build tables from, or to take out of them.
    pub(crate) fn has_history(&self) -> bool {
        !self.manifest.results.is_empty() || !self.manifest.definitions.is_empty()
    }

    /// The id, environment and time of the launches in `launch_totals`, if that is built.
    pub(crate) async fn launches(&self) -> Result<RecordBatch> {
        let (model, schema) = (
            Models::built_in(LAUNCH_TOTALS),
            columns(&[("launch_id environment", Utf8View), ("launch_time", time())]),
        );
        match Views::of(self).built(model) {
            Some(_) => self.files(model).read_all(&self.reader, &schema, Keys::default()).await,
            None => Ok(RecordBatch::new_empty(schema)),
        }
    }

    /// The table may be the very one that is being rebuilt, so it need not be readable.
    pub(crate) async fn newest_launch(&self) -> Option<i64> {
        batch::times(&self.launches().await.ok()?).iter().max().copied()
    }
}
