//! Brings a job's section into the comment. Neither host can edit a comment only if it is unchanged, so a job
//! writes, waits for the writes that crossed its own, and looks again.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flakehouse_reports::Attempt;

use super::body::{Body, Entry, MARK};
use super::section::{entry, tested_head};
use super::thread::{Refusal, Thread};
use crate::Launch;
use crate::judgement::Page;

const LIMIT: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_secs(1);
/// A failure that may pass gets this many further tries, unless the host asks for a longer wait than this.
const RETRIES: u32 = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Does nothing outside a pull request.
pub(crate) async fn post(project: &str, launch: &Launch, ran: &[Attempt], page: &Page<'_>) -> Result<()> {
    let Some(thread) = Thread::of(launch.pull_request.as_deref())? else { return Ok(()) };
    let tested = tested_head();
    let mut entry = entry(project, launch, tested.as_deref(), ran, page);
    // The ids of runs do not always tell which push is the later.
    if let Some(head) = thread.head().await {
        if tested.is_some_and(|tested| tested != head) {
            return Ok(());
        }
        entry.push.is_head = entry.push.commit == head;
    }
    let retrying = async {
        for tries in 1..=RETRIES {
            let Err(cause) = keep_up(&thread, &entry).await else { return Ok(()) };
            match cause.downcast_ref() {
                Some(&Refusal { wait: Some(wait), .. }) if wait <= LONGEST_WAIT => {
                    tokio::time::sleep(wait + tries * PAUSE).await
                }
                _ => return Err(cause),
            }
        }
        keep_up(&thread, &entry).await
    };
    tokio::time::timeout(LIMIT, retrying).await.ok().context("it took over two minutes")?
}

async fn keep_up(thread: &Thread, entry: &Entry) -> Result<()> {
    for round in 0.. {
        let began = Instant::now();
        let comments = thread.marked(MARK).await?;
        let mut bodies = comments.values().map(|text| Body::parse(text));
        let first = bodies.next().unwrap_or_default();
        let wanted = bodies.fold(first.clone(), Body::absorb).with(entry);
        if wanted.says_the_same(&first) || comments.is_empty() && wanted.is_empty() {
            // The oldest has all that the others say.
            for &id in comments.keys().skip(1) {
                thread.delete(id).await?;
            }
            break;
        }
        thread.write(comments.keys().next().copied(), &wanted.text()).await?;
        // Jobs that keep meeting spread out.
        let spread = Duration::from_millis(RandomState::new().hash_one(round) % (500 << round.min(4)));
        tokio::time::sleep(PAUSE + 2 * began.elapsed() + spread).await;
    }
    Ok(())
}
