//! What is kept of the runs that expire, so that scores and verdicts go on as they would have.

use chrono::{DateTime, Utc};
use futures::TryStreamExt;

use super::Rebuild;
use super::program::Program;
use crate::catalog::{LAUNCH_INDEX, OUTCOMES, constant};
use crate::scan::{LaunchIndex, Merge, Outcomes};
use crate::select::{Selector, tracks};
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, Keys, Part};
use crate::{Result, batch};

impl Draft {
    /// The outcomes from before `date` that each case's windows can still reach.
    pub(crate) async fn runs_to_keep(&self, date: DateTime<Utc>) -> Result<Part> {
        let mut built = self.clone();
        if built.has_unbuilt_tables() {
            built.replay(&Rebuild::UNBUILT, false, None).await?;
        }
        let (settings, reader) = (&built.manifest.settings, &built.reader);
        let launches = LaunchIndex::read(reader, built.manifest.parts(LAUNCH_INDEX)).await?;
        let is_before =
            |launch: &u32| batch::times(&launches.rows)[*launch as usize] < date.timestamp_micros();
        let [all, counted] =
            [&launches.order, &launches.counted].map(|order| &order[..order.partition_point(is_before)]);
        let (tracks, window) = (tracks(&launches, all), constant("strip_runs").max(settings.window as usize));

        let schema = Program::of(&built).columns(OUTCOMES).await?;
        let (stored, files) =
            (Outcomes::stored(&schema), reader.open_all(built.manifest.parts(OUTCOMES)).await?);
        let mut chunks =
            Merge::new(Outcomes::sources(&files, &launches, &stored, &Keys::default())).rows(stored);
        let mut writer = ParquetWriter::new(schema.clone())?;
        while let Some(rows) = chunks.try_next().await? {
            let outcomes = Outcomes::new(rows);
            let mut selector = Selector::new(&outcomes, &launches, settings, &[]);
            for rows in outcomes.cases() {
                selector.turn_to(rows);
                let mut runs: Vec<_> = selector.runs.newest_first(counted).take(window).collect();
                runs.extend(selector.runs.newest_first(all).take(constant("context_runs")));
                runs.extend(
                    tracks
                        .values()
                        .flat_map(|track| selector.tails(track, u32::MAX))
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
