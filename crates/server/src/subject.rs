//! From a pull request on a forge to what the engine reviews. The server and `deputy review URL` share this.

use std::sync::Arc;

use deputy_core::settings::Settings;
use deputy_core::ticket::Tickets;
use deputy_forge::{Forge, Posted, PullRef, PullRequest, linked_issues};
use deputy_git::{GitError, PullClone};
use deputy_review::{Budget, History, RepositorySettings, Request, Standing, Subject};
use deputy_tickets::{Reader, Trackers};

#[derive(Clone, Copy)]
pub struct Hosted<'a> {
    /// As in `[forges.NAME]`.
    pub forge_name: &'a str,
    pub forge: &'a dyn Forge,
    pub pull: &'a PullRef,
    pub state: &'a PullRequest,
}

impl Hosted<'_> {
    /// Without tickets, and as if nothing had been spent yet.
    pub async fn subject(
        self,
        clone: PullClone,
        posted: &Posted,
        settings: &Settings,
    ) -> Result<Subject, GitError> {
        let repository = Arc::new(clone.repository);
        Ok(Subject {
            settings: RepositorySettings::read(&repository, &clone.default_branch_tip, settings)
                .await?,
            repository,
            repository_name: format!("{}/{}", self.forge_name, self.pull.repository),
            merge_base: clone.merge_base,
            head: clone.head,
            title: self.state.title.clone(),
            description: self.state.description.clone(),
            from_fork: self.state.from_fork,
            request: Request::default(),
            sarif: Arc::default(),
            tickets: Arc::default(),
            budget: Budget::new(&settings.limits, self.standing()),
            history: History {
                fingerprints: posted.findings.keys().cloned().collect(),
                ledger: Some(posted.ledger.clone()),
                precedents: Arc::default(),
            },
        })
    }

    pub fn standing(self) -> Standing {
        Standing {
            is_strangers_fork: self.state.from_fork && !self.state.by_member,
            ..Standing::default()
        }
    }

    pub async fn tickets(
        self,
        subject: &Subject,
        trackers: &Trackers,
    ) -> Result<Arc<Tickets>, GitError> {
        let messages = subject
            .repository
            .messages(&subject.merge_base, &subject.head)?;
        let texts: Vec<&str> = [&self.state.title, &self.state.description]
            .into_iter()
            .chain(&messages)
            .map(String::as_str)
            .collect();
        let reader = Reader {
            forge: self.forge_name,
            repository: &self.pull.repository,
            is_public: self.state.is_public,
        };
        let (mut tickets, issues) = tokio::join!(
            trackers.read(reader, &texts, &self.state.source_branch),
            linked_issues(self.forge, self.pull, &texts)
        );
        tickets.read.extend(issues.read);
        tickets.warnings.extend(issues.warnings);
        Ok(Arc::new(tickets))
    }
}
