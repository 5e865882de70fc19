//! Why an attempt ended early, and whether another is worth making.

use std::time::Duration;

use deputy_core::report::Failure;
use deputy_core::settings::QueueSettings;
use deputy_forge::ForgeError;
use deputy_git::GitError;
use deputy_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub(super) enum JobError {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the pull request changed during the review")]
    Moved,
    #[error("the forge's webhook, API and repository do not agree on the head yet")]
    Lagging,
    #[error("the lease on the pull request was lost")]
    LostLease,
    #[error("the reviewer met a fault of its own. The server's log has the details")]
    Panicked,
    #[error(
        "it took longer than {0} seconds. Split the pull request, or have the operator raise `limits.job_secs`"
    )]
    TooSlow(u64),
    #[error("the server stopped during every attempt. Check its memory limit and its log")]
    Crashed,
}

impl JobError {
    pub fn wait_that_costs_no_attempt(&self, queue: &QueueSettings) -> Option<Duration> {
        match self {
            Self::Forge(ForgeError::RateLimited(wait)) => {
                Some((*wait).min(Duration::from_secs(24 * 3600)))
            }
            Self::Moved => Some(Duration::from_secs(queue.debounce_secs)),
            _ => None,
        }
    }

    /// An outage is waited out. What someone must mend is shown soon.
    pub fn attempts_worth_making(&self) -> u32 {
        match self {
            Self::Forge(ForgeError::Unavailable { .. }) | Self::Store(_) | Self::Lagging => {
                u32::MAX
            }
            Self::Git(GitError::NoMergeBase | GitError::OverLimit(_))
            | Self::TooSlow(_)
            | Self::Panicked
            | Self::Crashed => 1,
            Self::Git(error) if error.is_outage() => u32::MAX,
            Self::Git(_) => 4,
            _ => 3,
        }
    }

    pub fn failure(&self) -> Failure {
        let (part, reason) = match self {
            Self::Git(error) => ("Reading the repository", error.to_string()),
            Self::Forge(error) => ("A request to the forge", error.to_string()),
            Self::Store(_) => ("The server's database", "its log has the cause".to_owned()),
            other => ("The review", other.to_string()),
        };
        Failure {
            part: part.to_owned(),
            reason,
        }
    }
}
