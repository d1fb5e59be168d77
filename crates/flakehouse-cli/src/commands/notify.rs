//! `notify`: one round of what `serve` does by itself, for teams without a server.

use anyhow::{Result, ensure};
use flakehouse_server::{Delivery, NotifyError, Target};

use crate::app::App;
use crate::output::count;

pub(crate) const VARIABLES: &str = "Notifications go to the targets that these variables set:
  FLAKEHOUSE_WEBHOOK_URL, FLAKEHOUSE_WEBHOOK_SECRET
  FLAKEHOUSE_SLACK_WEBHOOK_URL
  FLAKEHOUSE_JIRA_URL, FLAKEHOUSE_JIRA_USER, FLAKEHOUSE_JIRA_TOKEN, FLAKEHOUSE_JIRA_PROJECT
  FLAKEHOUSE_GITHUB_REPOSITORY, FLAKEHOUSE_GITHUB_TOKEN
FLAKEHOUSE_WEBHOOK_EVENTS, _SLACK_EVENTS, _JIRA_EVENTS and _GITHUB_EVENTS take all, or some of detected,
mute_ending, closed, broken, fix_confirmed and fix_refuted. The default is the first two, and for GitHub
all but broken. A webhook and Slack also take digest, which all leaves out.
FLAKEHOUSE_ROUTES=PAY sends the cases of FLAKEHOUSE_PAY_OWNERS to FLAKEHOUSE_PAY_SLACK_WEBHOOK_URL and so on.
FLAKEHOUSE_PUBLIC_URL, the dashboard's address, adds links.";

pub(super) fn targets(public_url: Option<&str>) -> Result<Vec<Target>> {
    let given = |name: &str| public_url.filter(|_| name == "FLAKEHOUSE_PUBLIC_URL").map(String::from);
    Ok(Target::from_variables(|name| given(name).or_else(|| std::env::var(name).ok()))?)
}

pub(crate) async fn run(app: &App) -> Result<()> {
    let (targets, queries) = (targets(None)?, app.queries()?);
    ensure!(!targets.is_empty(), "no target is set; `flakehouse notify --help` lists the variables");
    // A target that is down must not keep the others from hearing.
    let mut failure = None;
    for target in &targets {
        let delivery = async {
            match target.deliver(&app.project).await? {
                Delivery::Sent(events) if target.wants_digest() => {
                    Ok(match target.deliver_digests(&app.project, &queries, chrono::Utc::now()).await? {
                        Delivery::Sent(digests) => Delivery::Sent(events + digests),
                        waiting => waiting,
                    })
                }
                delivery => Ok::<_, NotifyError>(delivery),
            }
        };
        match delivery.await {
            Ok(Delivery::Sent(events)) => {
                app.print(format!("{}: sent {}.", target.label(), count(events, "event")))?
            }
            Ok(Delivery::Waiting(until)) => {
                app.print(format!("{}: waiting until {}.", target.label(), until.format("%FT%TZ")))?;
            }
            Err(error) => {
                if let Some(earlier) = failure.replace(error) {
                    app.note("error", &earlier.to_string());
                }
            }
        }
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}
