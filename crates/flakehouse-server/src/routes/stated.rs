//! What a caller states about the report in a request's body.

use axum::extract::{FromRequestParts, Query};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use flakehouse::{Launch, Project};
use flakehouse_reports::{Checkout, Labels};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded;
use utoipa::IntoParams;

use super::upload::{PACKED_REPORT, time};
use crate::app::App;
use crate::intake::Content;
use crate::problem::Problem;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Stated {
    /// The launch's id, shared by its shards and re-runs.
    #[param(min_length = 1)]
    launch: String,
    /// When the launch ran: RFC 3339, or a date. The default is now.
    time: Option<String>,
    /// The commit that was tested.
    commit: Option<String>,
    /// The branch that was tested.
    branch: Option<String>,
    /// The number of the pull request that was tested, which then counts as no main branch.
    pull_request: Option<String>,
    /// What tells apart matrix jobs that share an id.
    environment: Option<String>,
    /// Which re-run of the CI job this is.
    #[param(minimum = 1, maximum = 65535, default = 1)]
    run_attempt: Option<u32>,
    /// The CI job's name. Its re-run answers only its own failures.
    job: Option<String>,
    /// What tells this run of that job from its others, in place of `run_attempt`.
    job_run: Option<String>,
    /// A link to the CI job.
    url: Option<String>,
    /// A dimension of your own, as `KEY=VALUE`. It may be given several times.
    #[serde(default)]
    label: Vec<String>,
    /// The report's format, such as `junit`, if its content does not tell.
    format: Option<String>,
    /// Where the repository was checked out, for a report that has absolute paths.
    root: Option<String>,
}

/// A query's [`Stated`] parameters, and all its others as a route's own.
pub(super) struct With<T>(pub(super) Stated, pub(super) T);

impl<T: DeserializeOwned> FromRequestParts<App> for With<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &App) -> Result<Self, Problem> {
        let stated = Stated::into_params(|| None);
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let only = |wanted: &dyn Fn(&str) -> bool| {
            let pairs = pairs.filter(|(key, _)| wanted(key));
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            format!("/?{query}").parse::<Uri>().map_err(Problem::invalid)
        };
        // A misspelled parameter is the likelier cause of a missing one, so it is named first.
        let own = Query::try_from_uri(&only(&|key| stated.iter().all(|parameter| parameter.name != key))?)?.0;
        // `Query` takes no key twice.
        let label = pairs.filter(|(key, _)| key == "label").map(|(_, label)| label.into()).collect();
        Ok(Self(Stated { label, ..Query::try_from_uri(&only(&|key| key != "label")?)?.0 }, own))
    }
}

impl Stated {
    pub(super) fn content(&self, app: &App, headers: &HeaderMap) -> Result<Content, Problem> {
        let mut reader = app.store.report_reader();
        // Several reports are read at once.
        reader.max_bytes /= 2;
        reader.format = self.format.as_deref().map(str::parse).transpose().map_err(Problem::invalid)?;
        reader.checkout = self.root.as_deref().map(Checkout::at).unwrap_or_default();
        Ok(Content { reader, is_packed: headers.get(CONTENT_TYPE).is_some_and(|kind| kind == PACKED_REPORT) })
    }

    pub(super) async fn launch(self, project: &Project) -> Result<Launch, Problem> {
        let mut launch = Launch::new(self.launch);
        launch.time = self.time.as_deref().map(time).transpose()?;
        launch.environment = self.environment.unwrap_or_default();
        launch.labels = Labels::parse(&self.label).map_err(Problem::invalid)?;
        (launch.job, launch.job_run) = (self.job, self.job_run);
        launch.run_attempt = self.run_attempt.unwrap_or(1);
        (launch.commit_sha, launch.branch, launch.url) = (self.commit, self.branch, self.url);
        if let Some(pull_request) = self.pull_request.filter(|number| !number.is_empty()) {
            project.keep_off_main(&mut launch, &pull_request).await?;
        }
        Ok(launch)
    }
}
