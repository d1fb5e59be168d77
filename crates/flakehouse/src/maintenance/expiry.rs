//! What is kept of the runs that expire, so that scores and verdicts go on as they would have, and
//! past periods keep their figures.

use chrono::{DateTime, Utc};
use datafusion::logical_expr::LogicalPlanBuilder;
use futures::{StreamExt, TryStreamExt};

use crate::catalog::{EXPIRED_RUNS, LAUNCH_INDEX, Models, OUTCOMES, Views, constant};
use crate::refresh::Rebuild;
use crate::scan::{LaunchIndex, Merge, Outcomes, spool};
use crate::schema::Log;
use crate::select::{Selector, Tail};
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, Keys, Part, Snapshot};
use crate::{Result, batch};

impl Draft {
    /// The tables that take the place of the attempts from before `date`, each as one file.
    pub(super) async fn outliving(&self, date: DateTime<Utc>) -> Result<Vec<(&'static str, Part)>> {
        let mut built = self.clone();
        if built.has_unbuilt_tables() {
            built.replay(&Rebuild::UNBUILT, false, None).await?;
        }
        let mut tables = vec![(EXPIRED_RUNS, built.runs_to_keep(date).await?)];
        let horizon = crate::schema::moment(date.timestamp_micros());
        let horizon = LogicalPlanBuilder::empty(true).project([horizon.alias("horizon")])?.build()?;
        let views = Views::of(&built).bind_plan("horizon", horizon);
        for (log, file) in Log::EXPIRED {
            let rows = built.project.frame(views.plan(file)?);
            let rows = rows.execute_stream().await?.map(move |rows| batch::conform(&rows?, &log.schema()));
            tables.push((log.name(), spool(log.schema(), rows.boxed()).await?));
        }
        Ok(tables)
    }
}

impl Snapshot {
    /// The outcomes from before `date` that each case's windows can still reach.
    async fn runs_to_keep(&self, date: DateTime<Utc>) -> Result<Part> {
        let (settings, reader) = (&self.manifest.settings, &self.reader);
        let launches = LaunchIndex::read(reader, self.manifest.parts(LAUNCH_INDEX)).await?;
        let is_before =
            |launch: &u32| batch::times(&launches.rows)[*launch as usize] < date.timestamp_micros();
        let [all, counted, scored] = [&launches.order, &launches.counted, &launches.scored]
            .map(|order| &order[..order.partition_point(is_before)]);
        let (tracks, window) = (launches.tracks(all), constant("strip_runs").max(settings.window as usize));

        let schema = Views::of(self).detached().schema(Models::built_in(OUTCOMES))?;
        let (stored, files) =
            (Outcomes::stored(&schema), reader.open_all(self.manifest.parts(OUTCOMES)).await?);
        let mut chunks =
            Merge::new(Outcomes::sources(&files, &launches, &stored, &Keys::default())).rows(stored);
        let mut writer = ParquetWriter::new(schema.clone())?;
        while let Some(rows) = chunks.try_next().await? {
            let outcomes = Outcomes::new(rows);
            let mut selector = Selector::new(&outcomes, &launches, settings, &[]);
            for rows in outcomes.cases() {
                selector.turn_to(rows);
                let mut runs: Vec<_> = selector.runs.newest_first(scored).take(window).collect();
                runs.extend(selector.runs.newest_first(counted).take(window));
                runs.extend(selector.runs.newest_first(all).take(constant("context_runs")));
                runs.extend(
                    tracks
                        .values()
                        .flat_map(|track| selector.tails(track, u32::MAX, Tail::Whole))
                        .flat_map(|(runs, _)| runs),
                );
                runs.sort_by_key(|run| launches.rank(run.launch));
                runs.dedup_by_key(|run| run.launch);
                writer.write(&outcomes.gather(&launches, &runs, |name| batch::has(&schema, name))?)?;
            }
        }
        writer.finish()
    }
}
