//! The review engine: a repository, a change and settings go in, and a report comes out.
//!
//! It knows no forge, database or route, so the server and the command line run the same code.

mod agents;
mod answer;
mod audit;
mod blend;
mod budget;
mod chat;
mod checks;
mod convergence;
mod conversation;
mod desk;
mod engine;
mod journal;
mod knowledge;
mod learning;
mod material;
mod novelty;
mod outcome;
mod panel;
mod parts;
mod port;
mod prompts;
mod reference;
mod repository_settings;
mod retrieval;
mod risk;
mod tickets;
mod tools;
mod transcript;
mod trial;
mod workbench;

use std::collections::HashSet;
use std::sync::Arc;

pub use budget::{Budget, Spend, Standing};
pub use chat::{Answer, Talk};
pub use checks::{Osv, first_syntax_error};
use deputy_core::ledger::Ledger;
use deputy_core::sarif::SarifResult;
use deputy_core::settings::{Pattern, Settings};
use deputy_core::ticket::Tickets;
use deputy_git::{GitError, Repository};
pub use engine::{Engine, Located};
pub use journal::{Journal, JournalEntry};
pub use learning::Precedent;
pub use prompts::render_prompt;
pub use reference::{Imported, Library};
pub use repository_settings::RepositorySettings;
pub use retrieval::Retrieval;
pub use tools::{Arguments, OwnTools, WebSearch, define_tool, numbered_lines};
pub use transcript::{Exchange, Transcript};
pub use trial::{Candidate, Fate, Question, Trial};
pub use workbench::{Dialogue, Workbench, show_diff};

/// One change to review.
#[derive(Clone)]
pub struct Subject {
    pub repository: Arc<Repository>,
    /// Keeps this repository's cache apart from all others.
    pub repository_name: String,
    pub merge_base: String,
    pub head: String,
    pub title: String,
    pub description: String,
    pub settings: RepositorySettings,
    pub tickets: Arc<Tickets>,
    pub history: History,
    pub from_fork: bool,
    pub request: Request,
    /// What the user's own analysers found in the head.
    pub sarif: Arc<[SarifResult]>,
    pub budget: Budget,
}

impl Subject {
    /// With no title, tickets or history. The repository's own settings are read at `settings_at`.
    pub async fn new(
        repository: &Arc<Repository>,
        [merge_base, head]: [String; 2],
        settings_at: &str,
        settings: &Settings,
    ) -> Result<Self, GitError> {
        Ok(Self {
            settings: RepositorySettings::read(repository, settings_at, settings).await?,
            repository_name: repository.identity()?,
            repository: Arc::clone(repository),
            merge_base,
            head,
            title: String::new(),
            description: String::new(),
            tickets: Arc::default(),
            history: History::default(),
            from_fork: false,
            request: Request::default(),
            sarif: Arc::default(),
            budget: Budget::new(&settings.limits, Standing::default()),
        })
    }

    /// Two files outside any repository, each with its name: a source, and its translation.
    pub async fn of_port(
        source: (String, Vec<u8>),
        target: (String, Vec<u8>),
        settings: &Settings,
    ) -> Result<Self, GitError> {
        let (title, port) = (
            format!("Port {} to {}", source.0, target.0),
            Some((source.0.clone(), target.0.clone())),
        );
        let (repository, trees) = blocking(move || {
            Repository::holding([[source.clone()].into(), [source, target].into()])
        })
        .await?;
        let subject = Self::new(&Arc::new(repository), trees.clone(), &trees[0], settings).await?;
        Ok(Self {
            title,
            repository_name: "ports".to_owned(),
            request: Request {
                port,
                is_only_port: true,
                ..Request::default()
            },
            ..subject
        })
    }
}

/// What a person asked for, beyond a plain review.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Only these files. Empty for all.
    pub paths: Vec<Pattern>,
    pub focus: String,
    /// Review the files as they are, not a change to them.
    pub is_audit: bool,
    /// Read again what earlier reviews have read.
    pub is_full: bool,
    /// The paths of a source and its translation, which are compared whether or not they look alike.
    pub port: Option<(String, String)>,
    /// No other agent runs.
    pub is_only_port: bool,
    /// Agents answer in form at once. For measuring what reflection earns.
    pub skips_reflection: bool,
}

/// What earlier reviews of the same pull request have left.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// Of the findings that were posted.
    pub fingerprints: HashSet<String>,
    /// `None` for a review that will not be posted.
    pub ledger: Option<Ledger>,
    /// From the repository's other pull requests.
    pub precedents: Arc<[Precedent]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    GatheringContext,
    Reviewing { done: usize, total: usize },
    Blending,
}

/// Runs git and parsing off the threads that serve requests and renew leases.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and this task goes with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
