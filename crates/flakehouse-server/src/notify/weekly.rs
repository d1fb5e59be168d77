//! Sends each week's digest: to a route one for each of its owners, and to any other target the project's.

use chrono::{DateTime, Datelike, NaiveTime, TimeDelta, Utc};
use flakehouse::render::rows_as;
use flakehouse::{Project, Queries, restarting};
use serde::Deserialize;

use super::cursor::Cursor;
use super::deliver::CLAIM;
use super::{Delivery, NotifyError, Target};
use crate::Digest;
use crate::digest::stamp;

/// The start of the Monday on or before `now`, in UTC.
pub(crate) fn week_of(now: DateTime<Utc>) -> DateTime<Utc> {
    now.date_naive().and_time(NaiveTime::MIN).and_utc()
        - TimeDelta::days(now.weekday().num_days_from_monday().into())
}

#[derive(Deserialize)]
struct Owner {
    owner: String,
}

impl Target {
    /// Whether it has asked for the digest.
    pub fn wants_digest(&self) -> bool {
        self.audience.digest
    }

    /// Sends the digests of the last whole week before `now` that it has not had. Any number of processes may
    /// call it at once.
    pub async fn deliver_digests(
        &self,
        project: &Project,
        queries: &Queries,
        now: DateTime<Utc>,
    ) -> Result<Delivery, NotifyError> {
        let (mut cursor, until) =
            (Cursor::load(project, &format!("{}.digest", self.label())).await?, stamp(week_of(now)));
        if Utc::now() < cursor.position.not_before {
            return Ok(Delivery::Waiting(cursor.position.not_before));
        }
        cursor.position.announced.retain(|sent| sent.starts_with(&until));
        let mut sent = 0;
        for owner in self.digest_owners(project).await? {
            let key = format!("{until} {}", owner.as_deref().unwrap_or_default());
            if cursor.position.announced.contains(&key) {
                continue;
            }
            let arguments = owner
                .map(|owner| ("owner".into(), owner))
                .into_iter()
                .chain([("until".into(), until.clone())]);
            let digest = Digest::read(project, queries, &arguments.collect::<Vec<_>>()).await?;
            if digest.is_empty() {
                continue;
            }
            if !cursor.claim().await? {
                return Ok(Delivery::Waiting(Utc::now() + CLAIM));
            }
            if let Err(refusal) = self.send_digest(project, &key, &digest).await {
                return Err(self.back_off(&mut cursor, refusal, 1).await);
            }
            cursor.position.announced.insert(key);
            (cursor.position.tries, cursor.position.not_before, sent) = (0, DateTime::UNIX_EPOCH, sent + 1);
            if !cursor.save().await? {
                return Ok(Delivery::Waiting(Utc::now() + CLAIM));
            }
        }
        Ok(Delivery::Sent(sent))
    }

    /// Those of the route's owners that the project has, as it spells them.
    async fn digest_owners(&self, project: &Project) -> flakehouse::Result<Vec<Option<String>>> {
        let Some(own) = &self.audience.owners else { return Ok(vec![None]) };
        let known: Vec<Owner> = restarting(|| async {
            rows_as(project.session().await?.sql("SELECT owner FROM owner_names ORDER BY owner").await?).await
        })
        .await?;
        let known = known.into_iter().map(|row| row.owner);
        Ok(known.filter(|owner| own.iter().any(|name| name.eq_ignore_ascii_case(owner))).map(Some).collect())
    }
}
