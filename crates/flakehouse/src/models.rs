//! Adding and removing a team's own models.

use async_trait::async_trait;
use itertools::Itertools;

use crate::catalog::{MODEL_RUNS, Models, Views};
use crate::limits::Allowance;
use crate::refresh::{Edit, Rebuild};
use crate::store::Draft;
use crate::triage::Record;
use crate::{Changes, ModelError, Project, Result, Signature};

/// Each costs every upload some time.
const MOST_MODELS: usize = 50;

impl Project {
    /// Adds models, given as pairs of a name and the text of a SQL file, or replaces those of the same
    /// names. They are filled from history and then kept up by every refresh. If one is refused, none is added.
    pub async fn add_models(&self, models: &[(String, String)], signature: &Signature) -> Result<Changes> {
        models.iter().try_for_each(|(name, _)| Models::check_name(name))?;
        if let Some(name) = models.iter().map(|(name, _)| name).duplicates().next() {
            return Err(ModelError::Invalid { name: name.clone(), reason: "it is given twice".into() }.into());
        }
        self.change_models(
            models.iter().map(|(name, sql)| (name.as_str(), Some(sql.as_str()))).collect(),
            signature,
        )
        .await
    }

    /// Removes a model and its table, unless another model reads it.
    pub async fn remove_model(&self, name: &str, signature: &Signature) -> Result<Changes> {
        self.change_models(vec![(name, None)], signature).await
    }

    async fn change_models(
        &self,
        models: Vec<(&str, Option<&str>)>,
        signature: &Signature,
    ) -> Result<Changes> {
        let mut record = Record::new(signature);
        record.action =
            if models.iter().all(|(_, sql)| sql.is_some()) { "add_model" } else { "remove_model" };
        record.detail = Some(models.iter().map(|(name, _)| name).join(" "));
        let refreshed = self.refresh().await?;
        Ok(refreshed.and(self.rebuild(&ModelEdit { models, record }, None).await?))
    }
}

struct ModelEdit<'a> {
    /// Without SQL, the model is removed.
    models: Vec<(&'a str, Option<&'a str>)>,
    record: Record,
}

#[async_trait]
impl Edit for ModelEdit<'_> {
    async fn apply(&self, draft: &mut Draft) -> Result<Option<Rebuild>> {
        if self.record.is_in(draft).await? {
            return Ok(None);
        }
        let before = Models::of(&draft.manifest);
        for &(name, sql) in &self.models {
            before
                .team()
                .filter(|model| model.name == name)
                .for_each(|model| draft.manifest.discard(&model.id));
            match sql {
                Some(sql) => drop(draft.manifest.models.insert(name.into(), sql.into())),
                None => {
                    drop(draft.manifest.models.remove(name).ok_or_else(|| ModelError::Unknown(name.into()))?)
                }
            }
        }
        if draft.manifest.models.len() > MOST_MODELS {
            return Err(ModelError::TooMany(MOST_MODELS).into());
        }
        let (after, guard) = (Models::of(&draft.manifest), Allowance::new(&draft.project.store)?.guard);
        if !after.team().any(|model| model.kept.is_per_case()) {
            draft.manifest.discard(MODEL_RUNS);
        }
        let (edited, others): (Vec<_>, Vec<_>) =
            after.team().partition(|model| self.models.iter().any(|(name, _)| *name == model.name));
        edited.into_iter().try_for_each(|model| Views::admit(&after, model, &guard))?;
        for reader in others.into_iter().filter(|model| Views::admit(&before, model, &guard).is_ok()) {
            match (Views::admit(&after, reader, &guard), self.models[0]) {
                (Err(_), (name, None)) => {
                    return Err(ModelError::InUse { name: name.into(), reader: reader.name.clone() }.into());
                }
                (admitted, _) => admitted?,
            }
        }
        self.record.append_to(draft).await?;
        Ok(Some(Rebuild::UNBUILT))
    }

    fn accept(&self, built: &Draft) -> Result<()> {
        let views = Views::of(built);
        for model in
            views.models.team().filter(|model| self.models.iter().any(|(name, _)| *name == model.name))
        {
            if let Some(cause) = views.error(model) {
                return Err(ModelError::Failed { name: model.name.clone(), cause }.into());
            }
        }
        Ok(())
    }
}
