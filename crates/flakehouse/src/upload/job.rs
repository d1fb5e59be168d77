//! What a CI job asks of the store before it uploads.

use flakehouse_reports::{Reader, ci, limits};
use regex::Regex;

use crate::settings::any_of;
use crate::{Launch, Project, Result, Store};

impl Store {
    /// A reader of reports whose limit follows the store's memory limit.
    pub fn report_reader(&self) -> Reader {
        let (mut reader, memory) = (Reader::default(), self.memory_budget());
        // Storing attempts takes about as much again as reading them.
        reader.max_bytes = limits::LAUNCH_BYTES.clamp(memory / 8, memory / 2);
        reader
    }
}

impl Project {
    /// Gives a pull request's launch a branch that is none of the project's main branches, whatever
    /// its source branch is called.
    pub async fn keep_off_main(&self, launch: &mut Launch, pull_request: &str) -> Result<()> {
        let source = launch.branch.as_deref().unwrap_or_default();
        let main = Regex::new(&any_of(&self.manifest().await?.settings.main_branches));
        if source.is_empty() || main.is_ok_and(|main| main.is_match(source)) {
            launch.branch = Some(ci::pull_request_branch(pull_request, source));
        }
        Ok(())
    }
}
