//! The targets that the environment names.

use url::Url;

use super::audience::Audience;
use super::event::Kind;
use super::github::GitHub;
use super::jira::Jira;
use super::send;
use super::target::{Service, Target};
use super::webhook::Webhook;

/// A variable that cannot be used. It is named, and its value is not.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TargetError {
    #[error("{0} must be an http:// or https:// URL")]
    Url(&'static str),
    #[error("{missing} must be set too, since {given} is")]
    Missing { missing: &'static str, given: &'static str },
    #[error(
        "FLAKEHOUSE_WEBHOOK_SECRET must be 24 or more random bytes in base64, such as `openssl rand -base64 32` gives"
    )]
    Secret,
    #[error(
        "{0} must be all, or some of detected, closed, broken, fix_confirmed, fix_refuted and mute_ending, with commas between; a webhook and Slack also take digest"
    )]
    Events(&'static str),
    #[error("FLAKEHOUSE_GITHUB_REPOSITORY must be OWNER/NAME")]
    Repository,
    #[error("a case has one issue, so set the variables of Jira or those of GitHub, and not both")]
    TwoTrackers,
    #[error("FLAKEHOUSE_ROUTES must list names of letters and digits, each once")]
    Routes,
    #[error(
        "the route {0} needs FLAKEHOUSE_{0}_OWNERS, and one of FLAKEHOUSE_{0}_SLACK_WEBHOOK_URL, _WEBHOOK_URL, _JIRA_PROJECT and _GITHUB_REPOSITORY"
    )]
    EmptyRoute(String),
    #[error("in the route {route}, whose variables begin with FLAKEHOUSE_{route}_: {source}")]
    Route { route: String, source: Box<TargetError> },
    #[error("cannot set up HTTP: {0}")]
    Client(#[from] reqwest::Error),
}

/// The variables of one route, or those outside any.
struct Variables<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    route: Option<&'a str>,
}

impl Variables<'_> {
    fn own(&self, name: &str) -> Option<String> {
        let name = self.route.map_or(name.into(), |route| name.replacen('_', &format!("_{route}_"), 1));
        (self.lookup)(&name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// A route need not repeat what it shares with the others.
    fn text(&self, name: &str) -> Option<String> {
        self.own(name).or_else(|| Variables { route: None, ..*self }.own(name))
    }

    fn needed(&self, missing: &'static str, given: &'static str) -> Result<String, TargetError> {
        self.text(missing).ok_or(TargetError::Missing { missing, given })
    }

    fn url(&self, name: &'static str) -> Result<Option<Url>, TargetError> {
        let web =
            |text: String| Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        self.text(name).map(|text| web(text).ok_or(TargetError::Url(name))).transpose()
    }

    fn audience(&self, name: &'static str, service: &Service) -> Result<Audience, TargetError> {
        let owners = self.route.map(|_| list(self.own("FLAKEHOUSE_OWNERS").as_deref()));
        let mut audience = Audience { kinds: Vec::new(), digest: false, owners, others: Vec::new() };
        let usual = match service {
            Service::GitHub(_) => "detected,mute_ending,closed,fix_confirmed,fix_refuted",
            _ => "detected,mute_ending",
        };
        for word in list(Some(self.text(name).as_deref().unwrap_or(usual))) {
            match word.as_str() {
                "all" => audience.kinds.extend(Kind::ALL),
                "digest" if !service.is_tracker() => audience.digest = true,
                word => audience.kinds.push(
                    Kind::ALL
                        .into_iter()
                        .find(|kind| kind.words()[0] == word)
                        .ok_or(TargetError::Events(name))?,
                ),
            }
        }
        Ok(audience)
    }

    fn targets(&self) -> Result<Vec<Target>, TargetError> {
        const WEBHOOK: &str = "FLAKEHOUSE_WEBHOOK_URL";
        const SLACK: &str = "FLAKEHOUSE_SLACK_WEBHOOK_URL";
        const JIRA: &str = "FLAKEHOUSE_JIRA_URL";
        const PROJECT: &str = "FLAKEHOUSE_JIRA_PROJECT";
        const GITHUB: &str = "FLAKEHOUSE_GITHUB_REPOSITORY";
        let mut services = Vec::new();
        if let Some(url) = self.url(WEBHOOK)?.filter(|_| self.own(WEBHOOK).is_some()) {
            let webhook = Webhook::new(url, &self.needed("FLAKEHOUSE_WEBHOOK_SECRET", WEBHOOK)?);
            services
                .push((Service::Webhook(webhook.ok_or(TargetError::Secret)?), "FLAKEHOUSE_WEBHOOK_EVENTS"));
        }
        if let Some(url) = self.url(SLACK)?.filter(|_| self.own(SLACK).is_some()) {
            services.push((Service::Slack(url), "FLAKEHOUSE_SLACK_EVENTS"));
        }
        if self.own(JIRA).is_some() || self.route.is_some() && self.own(PROJECT).is_some() {
            let jira = Jira {
                api: self.url(JIRA)?.ok_or(TargetError::Missing { missing: JIRA, given: PROJECT })?,
                user: self.needed("FLAKEHOUSE_JIRA_USER", JIRA)?,
                token: self.needed("FLAKEHOUSE_JIRA_TOKEN", JIRA)?,
                project: self.needed(PROJECT, JIRA)?,
                issue_type: self.text("FLAKEHOUSE_JIRA_ISSUE_TYPE").unwrap_or_else(|| "Bug".into()),
            };
            services.push((Service::Jira(jira), "FLAKEHOUSE_JIRA_EVENTS"));
        }
        if let Some(repository) = self.own(GITHUB) {
            let parts: Vec<_> =
                repository.split('/').filter(|part| !part.is_empty()).map(String::from).collect();
            let usual = || Url::parse("https://api.github.com").expect("it is an address");
            let github = GitHub {
                api: self.url("FLAKEHOUSE_GITHUB_API_URL")?.unwrap_or_else(usual),
                token: self.needed("FLAKEHOUSE_GITHUB_TOKEN", GITHUB)?,
                repository: parts.try_into().map_err(|_| TargetError::Repository)?,
            };
            if services.iter().any(|(service, _)| service.is_tracker()) {
                return Err(TargetError::TwoTrackers);
            }
            services.push((Service::GitHub(github), "FLAKEHOUSE_GITHUB_EVENTS"));
        }
        let target = |(service, events): (Service, _)| {
            Ok(Target {
                audience: self.audience(events, &service)?,
                service: service.into(),
                route: self.route.map(str::to_lowercase),
                client: send::client()?,
                dashboard: self.url("FLAKEHOUSE_PUBLIC_URL")?,
            })
        };
        services.into_iter().map(target).collect()
    }
}

fn list(text: Option<&str>) -> Vec<String> {
    text.unwrap_or_default().split([',', ' ']).filter(|word| !word.is_empty()).map(String::from).collect()
}

impl Target {
    /// The targets that the `FLAKEHOUSE_WEBHOOK_*`, `_SLACK_*`, `_JIRA_*` and `_GITHUB_*` variables
    /// configure, and those of each route in `FLAKEHOUSE_ROUTES`. `lookup` gives a variable's value; an empty
    /// one counts as unset.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Vec<Self>, TargetError> {
        let shared = Variables { lookup: &lookup, route: None };
        let (routes, last) = (
            list(shared.own("FLAKEHOUSE_ROUTES").map(|names| names.to_uppercase()).as_deref()),
            shared.targets()?,
        );
        let mut targets = Vec::new();
        for (place, route) in routes.iter().enumerate() {
            if !route.bytes().all(|byte| byte.is_ascii_alphanumeric()) || routes[..place].contains(route) {
                return Err(TargetError::Routes);
            }
            let own = Variables { route: Some(route), ..shared }.targets();
            let own =
                own.map_err(|source| TargetError::Route { route: route.clone(), source: source.into() })?;
            if own.first().and_then(|target| target.audience.owners.as_ref()).is_none_or(Vec::is_empty) {
                return Err(TargetError::EmptyRoute(route.clone()));
            }
            targets.extend(own);
        }
        targets.extend(last);
        for place in 0..targets.len() {
            let (earlier, [target, ..]) = targets.split_at_mut(place) else { continue };
            // Every owner's channel hears of a case, but it has one issue.
            let is_tracker = target.service.is_tracker();
            if target.route.is_none() || is_tracker {
                let rivals = earlier.iter().filter(|other| {
                    other.name() == target.name() || is_tracker && other.service.is_tracker()
                });
                target.audience.others =
                    rivals.filter_map(|other| other.audience.owners.clone()).flatten().collect();
            }
        }
        Ok(targets)
    }
}
