//! The providers that have one variable for each fact.

use super::{
    Job, Role,
    job::Stated,
    providers::{Variables, stated},
    roles,
};

/// The names of a provider's variables. An empty one stands for none.
struct Provider {
    name: &'static str,
    /// Only this provider sets it.
    mark: &'static str,
    launch: &'static str,
    commit: &'static str,
    /// For a pull request it is the target, which must not be taken.
    branch: &'static str,
    /// A pull request's number and source branch.
    pull_request: [&'static str; 2],
    tag: &'static str,
    url: &'static str,
    role: fn(&Variables<'_>) -> Role,
}

const NONE: Provider = Provider {
    name: "",
    mark: "",
    launch: "",
    commit: "",
    branch: "",
    pull_request: ["", ""],
    tag: "",
    url: "",
    role: |_| Role::default(),
};

const PROVIDERS: [Provider; 9] = [
    Provider {
        name: "Woodpecker",
        mark: "CI_PIPELINE_EVENT",
        launch: "CI_PIPELINE_NUMBER",
        commit: "CI_COMMIT_SHA",
        branch: "CI_COMMIT_BRANCH",
        pull_request: ["CI_COMMIT_PULL_REQUEST", "CI_COMMIT_SOURCE_BRANCH"],
        tag: "CI_COMMIT_TAG",
        url: "CI_PIPELINE_URL",
        ..NONE
    },
    Provider {
        name: "Drone",
        mark: "DRONE",
        launch: "DRONE_BUILD_NUMBER",
        commit: "DRONE_COMMIT_SHA",
        branch: "DRONE_BRANCH",
        pull_request: ["DRONE_PULL_REQUEST", "DRONE_SOURCE_BRANCH"],
        tag: "DRONE_TAG",
        url: "DRONE_BUILD_LINK",
        ..NONE
    },
    Provider {
        name: "Travis CI",
        mark: "TRAVIS",
        launch: "TRAVIS_BUILD_ID",
        commit: "TRAVIS_COMMIT",
        branch: "TRAVIS_BRANCH",
        pull_request: ["TRAVIS_PULL_REQUEST", "TRAVIS_PULL_REQUEST_BRANCH"],
        tag: "TRAVIS_TAG",
        url: "TRAVIS_JOB_WEB_URL",
        role: roles::travis,
    },
    Provider {
        name: "AppVeyor",
        mark: "APPVEYOR",
        launch: "APPVEYOR_BUILD_ID",
        commit: "APPVEYOR_REPO_COMMIT",
        branch: "APPVEYOR_REPO_BRANCH",
        pull_request: ["APPVEYOR_PULL_REQUEST_NUMBER", "APPVEYOR_PULL_REQUEST_HEAD_REPO_BRANCH"],
        tag: "APPVEYOR_REPO_TAG_NAME",
        role: |var| roles::named(var, &["APPVEYOR_JOB_NAME"], &[]),
        ..NONE
    },
    Provider {
        name: "Semaphore",
        mark: "SEMAPHORE",
        launch: "SEMAPHORE_WORKFLOW_ID",
        commit: "SEMAPHORE_GIT_SHA",
        branch: "SEMAPHORE_GIT_BRANCH",
        pull_request: ["SEMAPHORE_GIT_PR_NUMBER", "SEMAPHORE_GIT_PR_BRANCH"],
        tag: "SEMAPHORE_GIT_TAG_NAME",
        ..NONE
    },
    Provider {
        name: "Cirrus CI",
        mark: "CIRRUS_CI",
        launch: "CIRRUS_BUILD_ID",
        commit: "CIRRUS_CHANGE_IN_REPO",
        branch: "CIRRUS_BRANCH",
        pull_request: ["CIRRUS_PR", "CIRRUS_BRANCH"],
        tag: "CIRRUS_TAG",
        ..NONE
    },
    Provider {
        name: "Bitrise",
        mark: "BITRISE_BUILD_SLUG",
        launch: "BITRISE_BUILD_SLUG",
        commit: "GIT_CLONE_COMMIT_HASH",
        branch: "BITRISE_GIT_BRANCH",
        pull_request: ["BITRISE_PULL_REQUEST", "BITRISE_GIT_BRANCH"],
        tag: "BITRISE_GIT_TAG",
        url: "BITRISE_BUILD_URL",
        ..NONE
    },
    // These two name a pull request in its reference, if at all.
    Provider {
        name: "AWS CodeBuild",
        mark: "CODEBUILD_BUILD_ID",
        launch: "CODEBUILD_BUILD_ID",
        commit: "CODEBUILD_RESOLVED_SOURCE_VERSION",
        branch: "CODEBUILD_WEBHOOK_TRIGGER",
        url: "CODEBUILD_BUILD_URL",
        ..NONE
    },
    Provider {
        name: "TeamCity",
        mark: "TEAMCITY_VERSION",
        commit: "BUILD_VCS_NUMBER",
        branch: "TEAMCITY_BUILD_BRANCH",
        ..NONE
    },
];

pub(super) fn read(var: &Variables<'_>) -> Option<Stated> {
    let provider = PROVIDERS.iter().find(|provider| var.has(provider.mark))?;
    let get = |name: &str| (!name.is_empty()).then(|| var.get(name)).flatten();
    let pull_request = get(provider.pull_request[0]).filter(|number| number != "false");
    let branch = get(if pull_request.is_some() { provider.pull_request[1] } else { provider.branch });
    let bare = |name: String| {
        ["refs/heads/", "branch/"]
            .iter()
            .find_map(|start| name.strip_prefix(start))
            .unwrap_or(&name)
            .to_owned()
    };
    let job = Job {
        provider: Some(provider.name),
        launch_id: get(provider.launch),
        run_attempt: None,
        commit_sha: get(provider.commit),
        branch: branch.map(bare),
        url: get(provider.url),
    };
    Some(Stated { role: (provider.role)(var), ..stated(job, pull_request, get(provider.tag).is_some()) })
}
