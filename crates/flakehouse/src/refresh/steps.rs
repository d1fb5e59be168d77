//! The steps of a round, in their order.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use futures::future::BoxFuture;

use super::judge::Judge;
use super::program::Program;
use super::remote::{self, Task};
use super::round::{Advanced, Round};
use crate::Result;
use crate::store::Draft;

impl Draft {
    /// Takes the steps. Those that read attempts run on `remote`, if there is one.
    // Boxed, so that it is compiled here and not again in each crate that awaits it.
    pub(super) fn advance<'a>(
        &'a mut self,
        round: Round,
        remote: Option<&'a SessionContext>,
    ) -> BoxFuture<'a, Result<Advanced>> {
        Box::pin(self.take_steps(round, remote))
    }

    async fn take_steps(&mut self, round: Round, remote: Option<&SessionContext>) -> Result<Advanced> {
        let program = Program::of(self);
        let (decisions, _) = futures::join!(self.decisions(&program, &round), self.prefetch_tables());
        let decisions = decisions?;
        if !round.is_replay && round.arrived.is_empty() && decisions.pending().next().is_none() {
            return Ok(Advanced::default());
        }
        let found = match remote {
            Some(context) => remote::run(context, self, Task::List).await?,
            None => self.find_launches(&round.arrived).await?,
        };
        let listed = self.list_launches(&program, &round, found).await?;
        let indexed = Arc::new(match remote {
            Some(context) => remote::run(context, self, Task::Index { compares: round.compares }).await?,
            None => self.index(&round, &listed).await?,
        });

        let (by_launch, checks) = futures::try_join!(
            self.run_per_launch(&program, &listed, &indexed),
            self.count_checks(&program, &round, &listed, &indexed, &decisions)
        )?;
        let mut warnings = self.set_tables(by_launch.into_iter().chain(checks));
        let incidents = self.find_incidents(&program, &listed.index).await?;

        let judge =
            Judge::new(self, program.clone(), round, &listed, indexed.clone(), incidents, decisions).await?;
        let few = judge.few_cases().await?;
        let ((by_case, spans), index) =
            futures::try_join!(judge.run(few.clone()), self.extended_index(&program, &listed, &indexed))?;
        warnings
            .extend(self.set_tables(by_case.into_iter().chain(index)).into_iter().chain(indexed.warning()));

        let (verdicts, by_launch) =
            futures::try_join!(self.store_verdicts(&program, few), self.store_by_launch(&program))?;
        self.set_tables(by_launch.into_iter().chain([verdicts]));
        Ok(Advanced { spans, warnings })
    }
}
