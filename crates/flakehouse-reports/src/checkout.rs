//! Turns a report's absolute paths into paths within the repository, the same on every machine.

use std::{path::PathBuf, sync::LazyLock};

use regex::Regex;

use crate::ci;

/// Where the CI systems put a checkout, up to and with its own folder.
static CI_LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
    let layouts = [
        // GitHub Actions and Azure Pipelines
        r"(?:^/(?:home|Users)/(?:runner|vsts)/work|^[A-Z]:/a|^/__w|/_work)/[^/]+/[^/]+",
        r"^/github/workspace",
        r"/pipelines/agent/build",
        r"/buildkite(?:-agent)?/builds/[^/]+/[^/]+/[^/]+",
        // GitLab, whose shell runner adds its token and a slot
        r"/builds(?:/[^/]+/[0-9]+)?/[^/]+/[^/]+",
        // Jenkins and TeamCity
        r"/(?:\.?jenkins[^/]*(?:/agent)?/workspace|buildagent/work)/[^/]+",
    ];
    Regex::new(&format!("(?i)(?:{})/", layouts.join("|"))).expect("a valid pattern")
});

/// Elsewhere, the checkout is taken to be the first folder that is not one of the machine's own.
static USUAL_LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
    let machine = "agent|build|ci|code|data|dev|git|mnt|opt|private|projects|repos|root|srv|tmp|usr/src|var|work|\
                   workspaces|[0-9]+";
    let pattern = format!("(?i)^(?:[A-Z]:)?(?:/(?:home|Users)/[^/]+)?(?:/(?:{machine}))*/[^/]+/");
    Regex::new(&pattern).expect("a valid pattern")
});

/// The folder in which the tests' repository was checked out. By default it is not known.
#[derive(Clone, Debug, Default)]
pub struct Checkout {
    roots: Vec<String>,
    /// A copy on this machine, in which to look for the file of a test that ran somewhere else.
    local: Option<PathBuf>,
}

impl Checkout {
    /// The checkout that was at `root` when the tests ran. It need not be on this machine.
    pub fn at(root: &str) -> Self {
        Self { roots: vec![folder(root)], local: None }
    }

    /// The checkout that this process is in: git's, else the CI job's, else the working directory.
    pub fn here() -> Self {
        let variables = [
            "GITHUB_WORKSPACE",
            "CI_PROJECT_DIR",
            "BUILD_SOURCESDIRECTORY",
            "BITBUCKET_CLONE_DIR",
            "BUILDKITE_BUILD_CHECKOUT_PATH",
            "WORKSPACE",
        ];
        let of_job = variables.iter().filter_map(|name| std::env::var(name).ok());
        let mut roots: Vec<_> =
            ci::git(&["rev-parse", "--show-toplevel"]).into_iter().chain(of_job).collect();
        roots.retain(|root| !root.is_empty());
        if roots.is_empty() {
            roots.extend(std::env::current_dir().map(|here| here.to_string_lossy().into_owned()));
        }
        let local = roots.first().map(PathBuf::from);
        Self { roots: roots.iter().map(|root| folder(root)).filter(|root| root != "/").collect(), local }
    }

    /// `path` within the checkout, and the root that had to be guessed for that, if one did.
    pub(crate) fn relative(&self, path: &str) -> (String, Option<String>) {
        let path = plain(path);
        if !crate::identity::is_absolute(&path) {
            return (path.trim_start_matches("./").to_owned(), None);
        }
        let below = |root: &String| {
            path.split_at_checked(root.len())
                .filter(|(start, _)| start.eq_ignore_ascii_case(root))
                .map(|(_, rest)| rest)
        };
        let known = self.roots.iter().find_map(below).or_else(|| self.look_up(&path));
        if let Some(rest) = known.or_else(|| CI_LAYOUT.find(&path).map(|root| &path[root.end()..])) {
            return (rest.to_owned(), None);
        }
        let (root, rest) = path.split_at(USUAL_LAYOUT.find(&path).map_or(0, |root| root.end()));
        (rest.trim_start_matches('/').to_owned(), Some(root.to_owned()))
    }

    /// The longest end of `path` that is a file of the local copy.
    fn look_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        let local = self.local.as_ref().filter(|_| !path.contains("..") && !path.contains("//"))?;
        path.match_indices('/').map(|(slash, _)| &path[slash + 1..]).find(|rest| local.join(rest).is_file())
    }
}

/// A path with forward slashes, and without `file:`.
fn plain(path: &str) -> String {
    let path = path.trim().replace('\\', "/");
    let Some(rest) = path.strip_prefix("file:") else { return path };
    match rest.trim_start_matches('/') {
        _ if !rest.starts_with('/') => rest.to_owned(),
        drive if drive.as_bytes().get(1) == Some(&b':') => drive.to_owned(),
        rest => format!("/{rest}"),
    }
}

fn folder(root: &str) -> String {
    format!("{}/", plain(root).trim_end_matches('/'))
}
