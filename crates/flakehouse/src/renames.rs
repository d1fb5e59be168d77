//! Carries a history over when a reader names a case more finely than it once did.

use std::collections::HashSet;

use async_trait::async_trait;
use flakehouse_reports::Report;
use itertools::Itertools;

use crate::refresh::{Edit, Rebuild};
use crate::schema::Log;
use crate::store::{Draft, Snapshot};
use crate::triage::{Alias, Record};
use crate::upload::if_allowed;
use crate::{Case, Launch, Project, Result, Signature, Uploaded, batch, restarting};

/// The `known` cases that the report has under a name not seen before, each with the case of that name.
/// A history that several cases shared goes to none: one's flake must not excuse another.
pub(crate) fn successors(report: &Report, known: &HashSet<&str>, aliases: &[Alias]) -> Vec<(Case, Case)> {
    let reported: HashSet<_> =
        report.attempts.iter().map(|attempt| (&attempt.suite, &attempt.name)).collect();
    let retired: HashSet<_> = aliases.iter().map(|alias| alias.old_case_id.as_str()).collect();
    let by_former =
        report.renames().iter().into_group_map_by(|rename| (&rename.former_suite, &rename.former_name));
    let pairs = by_former.into_iter().filter_map(|(former, renames)| {
        let attempt = &report.attempts[renames.into_iter().exactly_one().ok()?.first_attempt];
        (!reported.contains(&former))
            .then(|| (Case::new(former.0, former.1), Case::new(&attempt.suite, &attempt.name)))
    });
    let is_seen = |case: &Case| known.contains(&*case.case_id) || retired.contains(&*case.case_id);
    pairs
        .filter(|(old, new)| known.contains(&*old.case_id) && !is_seen(new))
        .sorted_by(|a, b| a.0.case_id.cmp(&b.0.case_id))
        .collect()
}

impl Project {
    /// Stores a report as one immutable file. Sent twice, it counts once. Scores and defects follow at the
    /// next [`refresh`](Self::refresh).
    ///
    /// A case whose history is stored under its former name first takes that history over, if the caller
    /// may write to `state/`.
    pub async fn upload(&self, launch: &Launch, report: &Report) -> Result<Uploaded> {
        if_allowed(self.carry_histories_over(launch, report).await)?;
        self.upload_attempts(
            launch,
            "automated",
            &report.attempts,
            (report.labels(), report.origins()),
            &report.digest,
        )
        .await
    }

    async fn carry_histories_over(&self, launch: &Launch, report: &Report) -> Result<()> {
        if report.renames().is_empty() {
            return Ok(());
        }
        let signature = Signature { author: "flakehouse".into(), note: None };
        let renaming = Renaming { launch, report, record: Record::new(&signature) };
        let pairs = restarting(|| async {
            renaming.pairs(&Snapshot::of(self, self.manifest().await?).migrated().await?).await
        });
        if !pairs.await?.is_empty() {
            self.rebuild(&renaming, None).await?;
        }
        Ok(())
    }
}

struct Renaming<'a> {
    launch: &'a Launch,
    report: &'a Report,
    record: Record,
}

impl Renaming<'_> {
    async fn pairs(&self, snapshot: &Snapshot) -> Result<Vec<(Case, Case)>> {
        let (scores, aliases) = futures::try_join!(snapshot.scores(), snapshot.read(Log::CaseAliases))?;
        let cases = || batch::text(&scores, "case_id").iter().flatten();
        let mut pairs = successors(self.report, &cases().collect(), &batch::to_structs(&aliases)?);
        // A name that another shard of this launch has is no former name.
        let running = cases().zip(batch::text(&scores, "last_launch_id"));
        let running: HashSet<_> =
            running.filter(|(_, launch)| *launch == Some(&self.launch.id)).map(|(case, _)| case).collect();
        pairs.retain(|(old, _)| !running.contains(&*old.case_id));
        Ok(pairs)
    }
}

#[async_trait]
impl Edit for Renaming<'_> {
    async fn apply(&self, draft: &mut Draft) -> Result<Option<Rebuild>> {
        let pairs = self.pairs(draft).await?;
        if pairs.is_empty() {
            return Ok(None);
        }
        let mut record = self.record.clone();
        (record.action, record.detail) =
            ("rename", Some(format!("cases with a finer name: {}", pairs.len())));
        record.append_to(draft).await?;
        draft.alias(&pairs).await.map(Some)
    }
}
