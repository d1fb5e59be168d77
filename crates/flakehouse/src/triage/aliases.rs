//! Has the runs of an old name count as runs of a new one.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::defects::Scope;
use crate::refresh::Rebuild;
use crate::schema::Log;
use crate::store::Draft;
use crate::{Case, Result, batch};

/// A row of `case_aliases`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Alias {
    pub(crate) old_case_id: String,
    old_suite: String,
    old_name: String,
    pub(crate) case_id: String,
    suite: String,
    name: String,
}

impl Draft {
    /// Adds pairs of an old case and a new one.
    pub(crate) async fn alias(&mut self, pairs: &[(Case, Case)]) -> Result<Rebuild> {
        let mut aliases: Vec<Alias> = batch::to_structs(&self.read(Log::CaseAliases).await?)?;
        aliases.extend(pairs.iter().map(|(old, _)| old.clone()).map(|Case { case_id, suite, name }| Alias {
            old_case_id: case_id.clone(),
            old_suite: suite.clone(),
            old_name: name.clone(),
            case_id,
            suite,
            name,
        }));
        // Every name that led to an old one now leads to the new, so SQL needs only one step.
        let successors: HashMap<_, _> = pairs.iter().map(|(old, new)| (&old.case_id, new)).collect();
        for alias in &mut aliases {
            if let Some(&new) = successors.get(&alias.case_id) {
                Case { case_id: alias.case_id, suite: alias.suite, name: alias.name } = new.clone();
            }
        }
        self.replace(Log::CaseAliases, &batch::from_structs(Log::CaseAliases.schema(), &aliases)?)?;
        let cases = pairs.iter().flat_map(|(old, new)| [old.case_id.clone(), new.case_id.clone()]);
        Ok(Rebuild { checked: Scope::Only(cases.collect::<BTreeSet<_>>().into()), tables: true })
    }
}
