//! A pull request on a forge, reviewed without a server.

use std::sync::Arc;
use std::time::Duration;

use deputy_core::report::Report;
use deputy_core::settings::{ForgeKind, ForgeSettings, Secret, Settings};
use deputy_forge::{
    Forge, Publication, PullRef, PullRequest, Source, Status, read_posted, read_pull_url,
};
use deputy_review::Subject;
use deputy_server::Hosted;
use deputy_tickets::Trackers;

use crate::ci::{Job, variable};
use crate::failure::Failure;
use crate::{local, terminal};

const TRIES_FOR_HEAD: u32 = 4;

/// A forge with credentials, and a pull request on it.
pub struct Target {
    name: String,
    pub forge: Arc<dyn Forge>,
    pub pull: PullRef,
}

pub fn token_variable(kind: ForgeKind) -> &'static str {
    match kind {
        ForgeKind::Github => "GITHUB_TOKEN",
        ForgeKind::Gitlab => "GITLAB_TOKEN",
        ForgeKind::Gitea => "GITEA_TOKEN",
        ForgeKind::Bitbucket | ForgeKind::BitbucketDc => "BITBUCKET_TOKEN",
    }
}

/// A variable's token goes only to the CI job's own server or to the vendor's, never to a host that a URL names.
fn from_environment(kind: ForgeKind, job: Option<&Job>) -> Option<ForgeSettings> {
    let job = job.filter(|job| job.kind == kind);
    let url = job
        .map(|job| job.web_url.as_str())
        .or(kind.hosted_url())?
        .to_owned()
        .try_into()
        .ok()?;
    let api_url = job.and_then(|job| job.api_url.clone()?.try_into().ok());
    let mut settings = ForgeSettings::with_token(
        kind,
        url,
        api_url,
        Secret::new(variable(token_variable(kind))?),
    );
    settings.email = variable("BITBUCKET_EMAIL").filter(|_| kind == ForgeKind::Bitbucket);
    Some(settings)
}

impl Target {
    /// `None` if no forge with credentials has this address.
    pub fn find(
        settings: &Settings,
        url: &str,
        job: Option<&Job>,
    ) -> Result<Option<Self>, Failure> {
        let kinds = [
            ForgeKind::Github,
            ForgeKind::Gitlab,
            ForgeKind::Bitbucket,
            ForgeKind::Gitea,
        ];
        let forges = settings.forges.clone().into_iter().chain(
            kinds
                .into_iter()
                .filter_map(|kind| Some((String::new(), from_environment(kind, job)?))),
        );
        for (name, mut forge) in forges {
            // Pipelines does not say where Bitbucket is, so a configured one stands in.
            let is_jobs = job.filter(|job| {
                job.kind == ForgeKind::Bitbucket
                    && forge.kind == job.kind
                    && job.pull_url.as_deref() == Some(url)
            });
            let pull = read_pull_url(
                forge.kind,
                is_jobs.map_or(forge.web_url(), |job| &job.web_url),
                url,
            );
            if let Some(pull) = pull.filter(|pull| forge.serves(&pull.repository)) {
                if job.is_some_and(|job| job.kind == ForgeKind::Github)
                    && forge.kind == ForgeKind::Github
                {
                    forge
                        .account
                        .get_or_insert_with(|| "github-actions[bot]".to_owned());
                }
                return Ok(Some(Self {
                    name,
                    forge: deputy_forge::connect(&forge, &local::client(settings)?)?,
                    pull,
                }));
            }
        }
        Ok(None)
    }

    /// Clones afresh, so a job's checkout may be shallow, a merge commit, or missing.
    pub async fn fetch(
        &self,
        settings: &Settings,
        will_post: bool,
    ) -> Result<(Subject, PullRequest), Failure> {
        deputy_git::remove_abandoned_clones();
        let forge = self.forge.as_ref();
        for _ in 0..TRIES_FOR_HEAD {
            let state = forge.pull_request(&self.pull).await?;
            if will_post && !state.open {
                return Err(Failure::wrong_call(
                    "the pull request is closed. Leave out --post to review it all the same",
                ));
            }
            let Some(clone) = Source::find(forge, &self.pull, &state)
                .await?
                .fetch(settings)
                .await?
            else {
                tokio::time::sleep(Duration::from_secs(2)).await;
                continue;
            };
            // Who only reads wants to see everything, whatever has been posted.
            let posted = if will_post {
                read_posted(forge, &self.pull).await?
            } else {
                Default::default()
            };
            let hosted = Hosted {
                forge_name: &self.name,
                forge,
                pull: &self.pull,
                state: &state,
            };
            let mut subject = hosted.subject(clone, &posted, settings).await?;
            subject.history.ledger.take_if(|_| !will_post);
            let tickets = hosted
                .tickets(
                    &subject,
                    &Trackers::new(settings, &local::client(settings)?),
                )
                .await?;
            return Ok((Subject { tickets, ..subject }, state));
        }
        Err(Failure::of_part(
            "the forge's API and its repository do not agree on the head. Try again in a minute",
        ))
    }

    pub async fn post(&self, state: &PullRequest, report: &Report) -> Result<(), Failure> {
        let forge = self.forge.as_ref();
        if forge.pull_request(&self.pull).await?.head != state.head {
            terminal::print_warning(
                "nothing was posted, because the pull request got a newer commit during the review",
            );
            return Ok(());
        }
        let (report, _) = &Publication {
            forge,
            pull: &self.pull,
            state,
            report,
            report_url: None,
        }
        .publish()
        .await?;
        if let Err(error) = forge
            .set_status(&self.pull, &state.head, &Status::of(report), None)
            .await
        {
            terminal::print_warning(&format!("the review is posted, but no status: {error}"));
        }
        Ok(())
    }
}
