//! Where a pull request's commits are to be had.

use deputy_core::settings::Settings;
use deputy_git::{Branches, GitError, PullClone, Remote, Turns, clone_pull_request};

use crate::{Forge, PullRef, PullRequest, Result};

pub struct Source<'a> {
    state: &'a PullRequest,
    remote: Remote,
    fork: Option<Remote>,
}

impl<'a> Source<'a> {
    pub async fn find(forge: &dyn Forge, pull: &PullRef, state: &'a PullRequest) -> Result<Self> {
        let fork = match state.head_repository.clone() {
            Some(repository) => Some(
                forge
                    .remote(&PullRef {
                        repository,
                        ..pull.clone()
                    })
                    .await?,
            ),
            None => None,
        };
        Ok(Self {
            state,
            remote: forge.remote(pull).await?,
            fork,
        })
    }

    /// `None` if git has another head than the API named.
    pub async fn fetch(
        &self,
        settings: &Settings,
    ) -> std::result::Result<Option<PullClone>, GitError> {
        let branches = Branches {
            head_ref: &self.state.head_ref,
            head_remote: self.fork.as_ref(),
            target: &self.state.target_branch,
            default: &self.state.default_branch,
        };
        static FETCHING: Turns = Turns::for_each_core();
        let clone = FETCHING
            .take(clone_pull_request(&self.remote, branches, settings))
            .await?;
        Ok(clone.head.starts_with(&self.state.head).then_some(clone))
    }
}
