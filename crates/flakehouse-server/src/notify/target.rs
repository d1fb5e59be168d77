//! Where events go.

use std::fmt;
use std::sync::Arc;

use flakehouse::Project;
use url::Url;

use super::audience::Audience;
use super::event::{Event, within_project};
use super::github::GitHub;
use super::jira::Jira;
use super::send::Refusal;
use super::webhook::Webhook;
use crate::Digest;

/// A webhook, a Slack channel, a Jira project or a GitHub repository. Its address and credentials are never shown.
#[derive(Clone)]
pub struct Target {
    pub(super) service: Arc<Service>,
    pub(super) route: Option<String>,
    pub(super) audience: Audience,
    pub(super) client: reqwest::Client,
    /// The dashboard's address, for links.
    pub(super) dashboard: Option<Url>,
}

pub(super) enum Service {
    Webhook(Webhook),
    Slack(Url),
    Jira(Jira),
    GitHub(GitHub),
}

impl Service {
    pub(super) fn is_tracker(&self) -> bool {
        matches!(self, Self::Jira(_) | Self::GitHub(_))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Target({})", self.label())
    }
}

impl Target {
    /// `webhook`, `slack`, `jira` or `github`.
    pub fn name(&self) -> &'static str {
        match *self.service {
            Service::Webhook(_) => "webhook",
            Service::Slack(_) => "slack",
            Service::Jira(_) => "jira",
            Service::GitHub(_) => "github",
        }
    }

    /// Its name and, if it has one, its route: such as `slack-pay`.
    pub fn label(&self) -> String {
        self.route.as_ref().map_or(self.name().into(), |route| format!("{}-{route}", self.name()))
    }

    /// `key` tells the digest from the project's others.
    pub(super) async fn send_digest(
        &self,
        project: &Project,
        key: &str,
        digest: &Digest,
    ) -> Result<(), Refusal> {
        match &*self.service {
            Service::Webhook(webhook) => {
                let id = format!("evt_{}", within_project(project.name(), key));
                webhook.send_digest(&self.client, id, digest, self.dashboard.as_ref()).await
            }
            Service::Slack(url) => {
                super::slack::send_digest(&self.client, url, digest, self.dashboard.as_ref()).await
            }
            Service::Jira(_) | Service::GitHub(_) => {
                Err(Refusal::because("a tracker takes no digest".into()))
            }
        }
    }

    /// Makes one delivery from the start of `waiting`, which is not empty, and says how many events it held.
    /// `again` tells that an earlier try may have arrived.
    pub(super) async fn send(
        &self,
        project: &Project,
        waiting: &mut [Event],
        again: bool,
    ) -> Result<usize, Refusal> {
        let issue = match &*self.service {
            Service::Webhook(webhook) => return webhook.send(&self.client, &waiting[0]).await.map(|()| 1),
            Service::Slack(url) => return super::slack::send(&self.client, url, waiting).await,
            Service::Jira(jira) => jira.send(&self.client, project, &waiting[0], again).await?,
            Service::GitHub(github) => github.send(&self.client, project, &waiting[0], again).await?,
        };
        if let Some(url) = issue {
            let told = (waiting[0].case_id.clone(), waiting[0].cluster.clone());
            waiting.iter_mut().for_each(|event| event.learn(&told, &url));
        }
        Ok(1)
    }
}
