//! Sends what is waiting, in order, and backs off when a target fails.

use std::time::Duration;

use chrono::{DateTime, Utc};
use flakehouse::Project;

use super::cursor::Cursor;
use super::event::{Event, Kind};
use super::send::Refusal;
use super::target::Service;
use super::{Target, github};

/// How long a sender has a target to itself for one delivery, which is at most eight requests and a commit.
pub(super) const CLAIM: Duration = super::send::TIMEOUT.saturating_mul(10);
/// How many refused events in a row a later one may overtake.
const OVERTAKEN: usize = 10;
const LONGEST_BACK_OFF: Duration = Duration::from_secs(5 * 60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// How a round of delivery ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// This many events were sent, perhaps none, and no more are waiting.
    Sent(usize),
    /// Events are waiting until then: the target is backing off, or another sender is at work.
    Waiting(DateTime<Utc>),
}

/// A round of delivery that failed. Nothing is lost: the next round takes up where this one ended.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum NotifyError {
    #[error("{target}: {cause}; {waiting} event(s) wait for the next try, from {}", retry_at.format("%FT%TZ"))]
    Refused { target: &'static str, cause: String, waiting: usize, retry_at: DateTime<Utc> },
    #[error("{path} is damaged, so delete it: {source}")]
    Cursor { path: String, source: serde_json::Error },
    #[error(transparent)]
    Store(#[from] flakehouse::Error),
}

impl Target {
    /// Sends the project's events that this target has not had. Any number of processes may call it at once.
    pub async fn deliver(&self, project: &Project) -> Result<Delivery, NotifyError> {
        let mut cursor = Cursor::load(project, &self.label()).await?;
        if Utc::now() < cursor.position.not_before {
            return Ok(Delivery::Waiting(cursor.position.not_before));
        }
        let mut sent = 0;
        // It looks again after sending, since others leave new events to whoever has the claim.
        loop {
            let before = cursor.position.clone();
            let (events, newest_launch) = Event::after(project, &before, self).await?;
            let mut events = self.audience.sift(events, &mut cursor.position);
            if events.is_empty() {
                if !self.close_issues(project, &mut cursor).await? {
                    return Ok(Delivery::Waiting(Utc::now() + CLAIM));
                }
                cursor.position.newest_launch =
                    newest_launch.filter(|_| self.audience.kinds.contains(&Kind::Broken));
                if cursor.position != before {
                    cursor.save().await?;
                }
                return Ok(Delivery::Sent(sent));
            }
            if matches!(*self.service, Service::GitHub(_)) {
                Event::find_clusters(project, &mut events).await?;
            }
            if !self.drain(project, &mut cursor, &mut events).await? {
                return Ok(Delivery::Waiting(Utc::now() + CLAIM));
            }
            sent += events.len();
        }
    }

    /// No event tells when a verdict ceases to be flaky, so each round looks. False as for [`Self::drain`].
    async fn close_issues(&self, project: &Project, cursor: &mut Cursor) -> Result<bool, NotifyError> {
        let Service::GitHub(host) = &*self.service else { return Ok(true) };
        for url in github::done(project, &cursor.position.issues).await? {
            if !cursor.claim().await? {
                return Ok(false);
            }
            if let Err(refusal) = host.close(&self.client, &url).await {
                return Err(self.back_off(cursor, refusal, 1).await);
            }
            cursor.position.issues.remove(&url);
            (cursor.position.tries, cursor.position.not_before) = (0, DateTime::UNIX_EPOCH);
        }
        Ok(true)
    }

    /// Like [`Self::send`]. An event that the target refuses for its content is given up once it takes a
    /// later one, which shows that the target itself is in order.
    async fn send_or_overtake(
        &self,
        project: &Project,
        waiting: &mut [Event],
        again: bool,
    ) -> Result<usize, Refusal> {
        let refusal = match self.send(project, waiting, again).await {
            Err(refusal) if refusal.is_for_content() => refusal,
            sent => return sent,
        };
        for next in 1..waiting.len().min(OVERTAKEN + 1) {
            match self.send(project, &mut waiting[next..], again).await {
                Ok(count) => {
                    for event in &waiting[..next] {
                        tracing::warn!(
                            to = self.label(),
                            event = event.id(),
                            case = event.case_id,
                            refusal.cause,
                            "gave up an event"
                        );
                    }
                    return Ok(next + count);
                }
                Err(other) if other.is_for_content() => {}
                Err(other) => return Err(other),
            }
        }
        Err(refusal)
    }

    /// Notes when to try again, and gives the error to report.
    pub(super) async fn back_off(
        &self,
        cursor: &mut Cursor,
        refusal: Refusal,
        waiting: usize,
    ) -> NotifyError {
        let cause = self.route.iter().fold(refusal.cause, |cause, route| format!("route {route}: {cause}"));
        let retry_at = Utc::now() + pause(cursor.position.tries, refusal.retry_after);
        cursor.position.not_before = retry_at;
        match cursor.save().await {
            Ok(_) => NotifyError::Refused { target: self.name(), cause, waiting, retry_at },
            Err(error) => error.into(),
        }
    }

    /// False if another sender has taken over.
    async fn drain(
        &self,
        project: &Project,
        cursor: &mut Cursor,
        mut waiting: &mut [Event],
    ) -> Result<bool, NotifyError> {
        while !waiting.is_empty() {
            if !cursor.claim().await? {
                return Ok(false);
            }
            match self.send_or_overtake(project, waiting, cursor.position.tries > 1).await {
                Ok(count) => {
                    waiting[..count].iter().for_each(|event| cursor.position.pass(event));
                    if matches!(*self.service, Service::GitHub(_)) {
                        cursor.position.issues.extend(waiting[count - 1].issue_url.clone());
                    }
                    cursor.position.tries = 0;
                    waiting = &mut waiting[count..];
                }
                Err(refusal) => return Err(self.back_off(cursor, refusal, waiting.len()).await),
            }
        }
        cursor.position.not_before = DateTime::UNIX_EPOCH;
        Ok(cursor.save().await?)
    }
}

/// A second after the first failure, doubling from there, or longer if the target asks.
fn pause(tries: u32, retry_after: Option<Duration>) -> Duration {
    let back_off = Duration::from_secs(2u64.saturating_pow(tries - 1)).min(LONGEST_BACK_OFF);
    back_off.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_honour_the_target() {
        assert_eq!([1, 2, 5, 10, u32::MAX].map(|tries| pause(tries, None).as_secs()), [1, 2, 16, 300, 300]);
        assert_eq!(pause(1, Some(Duration::from_secs(900))).as_secs(), 900);
        assert_eq!(pause(1, Some(Duration::MAX)), LONGEST_RETRY_AFTER);
    }
}
