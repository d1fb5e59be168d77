//! A change of the settings.

use itertools::Itertools;

use super::Record;
use crate::refresh::Rebuild;
use crate::store::Draft;
use crate::{Project, Queries, Result, Settings, batch, restarting, schema};

impl Project {
    /// A warning for each branch in `settings` that matches none of the project's launches, if it has any,
    /// and for having no main branch.
    pub async fn unmatched_branches(&self, settings: &Settings) -> Result<Vec<String>> {
        let arguments = [("branches", &settings.branches), ("main_branches", &settings.main_branches)];
        let (arguments, queries) =
            (arguments.map(|(key, list)| (key.into(), list.join(","))), Queries::built_in());
        let rows = restarting(|| async {
            let frame = self.session().await?.query(queries.get("unmatched_branches")?, &arguments).await?;
            batch::stack(&schema::stored(frame.schema().as_arrow()), &frame.collect().await?)
        });
        let rows = rows.await?;
        let pairs = batch::text(&rows, "setting")
            .iter()
            .flatten()
            .zip(batch::text(&rows, "pattern").iter().flatten());
        let warnings = pairs.map(|(key, pattern)| {
            let advice = match pattern {
                _ if pattern.contains(' ') => "; separate branches with commas",
                _ if pattern.eq_ignore_ascii_case("all") => "; for every branch, write *",
                _ => "",
            };
            format!("{key} has {pattern:?}, which matches no launch{advice}")
        });
        let no_main =
            "main_branches is empty, so a failure on any named branch counts for nothing in a verdict";
        Ok(warnings.chain(settings.main_branches.is_empty().then(|| no_main.into())).collect())
    }

    /// Whether every case was checked under the present settings, and none under earlier ones.
    pub async fn is_recomputed(&self) -> Result<bool> {
        Ok(self.manifest().await?.settings_replayed)
    }
}

pub(super) fn change(
    draft: &mut Draft,
    changes: &[(String, String)],
    record: &mut Record,
) -> Result<Rebuild> {
    let (detail, manifest) =
        (changes.iter().map(|(key, value)| format!("{key}={value}")).join(" "), &mut draft.manifest);
    (record.action, record.detail) = ("settings", Some(detail));
    let settings = manifest.settings.with(changes)?;
    manifest.settings_replayed &= settings == manifest.settings || manifest.results.is_empty();
    manifest.settings = settings;
    Ok(Rebuild::UNBUILT)
}
