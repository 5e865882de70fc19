//! `#dd fix` and `#dd prove`.

use deputy_core::diff::Side;
use deputy_core::settings::PathPatterns;
use deputy_core::suggestion::Suggestion;
use deputy_fix::{Fix, Fixer, Goal, Report};
use deputy_forge::reply::{code_span, one_line};
use deputy_forge::{Proposal, RepairReply, repair};
use deputy_git::Patch;
use deputy_review::blocking;

use super::Call;
use crate::jobs::error::JobError;

impl Call<'_> {
    pub(super) async fn fix(&self, words: &str, goal: Goal) -> Result<(), JobError> {
        let (job, report) = (self.job, self.report(words));
        if report.text.is_empty() {
            return self.say("Which bug? Write that in a finding's thread, or add the finding's `PATH:LINE` or a description of the bug.").await;
        }
        if job.engine().models.for_role("fix").is_none() {
            return self
                .say("That needs a model. The operator can add [models.default] to the settings.")
                .await;
        }
        let Some(subject) = self.begin().await? else {
            return Ok(());
        };
        let fixer = Fixer {
            engine: job.engine(),
            settings: job.settings(),
            subject: &subject,
            progress: &|stage| job.note(stage),
        };
        let Fix {
            repair,
            patch,
            files,
        } = job
            .spending(subject.budget.clone(), fixer.pursue(&report, goal))
            .await?;
        let is_current = job.forge.pull_request(&job.pull).await?.head == self.state.head;
        job.ensure_lease().await?;
        let reply = RepairReply {
            reply: self.reply(),
            repair: &repair,
            head: &subject.head,
        };
        if goal == Goal::Proof {
            return Ok(reply.prove().await?);
        }
        let Some(patch) = patch.filter(|_| is_current) else {
            let note = if repair.patch.is_empty() {
                ""
            } else {
                "The branch has moved on since you asked."
            };
            return Ok(reply.show_patch(note.to_owned()).await?);
        };

        let own = subject.clone();
        let change = blocking(move || {
            own.repository.change(
                &own.merge_base,
                &own.head,
                &PathPatterns::new(&own.settings.values.review.ignore_paths),
            )
        })
        .await?;
        // A forge would write a suggestion in UTF-8, whatever the file is in.
        let is_plain =
            str::from_utf8(&patch.diff).is_ok_and(|diff| !diff.contains("\nGIT binary patch\n"));
        if let Some(suggestion) = Suggestion::of(&files, &change).filter(|_| is_plain) {
            let thread = self.place().filter(|(path, side, ..)| {
                *path == suggestion.shown.path && *side == Side::New && self.stands_on_its_lines()
            });
            if reply
                .suggest(
                    &suggestion,
                    thread.map(|(.., first, last)| (first, last)),
                    self.posted,
                )
                .await?
            {
                return Ok(());
            }
        }
        let proposal = self.propose(&patch, &repair::description(&repair)).await;
        Ok(reply.show_patch(proposal).await?)
    }

    /// The finding or the thread that is meant, and the asker's own words.
    fn report(&self, words: &str) -> Report {
        let finding = self.finding().or_else(|| self.finding_named_in(words));
        let thread = self
            .posted
            .thread_of(self.comment)
            .into_iter()
            .filter(|earlier| {
                !earlier.thread.is_empty() && earlier.id != self.comment.id && !earlier.is_own
            });
        let parts: Vec<&str> = finding
            .map(|entry| entry.description.as_str())
            .into_iter()
            .chain(thread.map(|earlier| earlier.body.as_str()))
            .chain([words])
            .collect();
        let place = finding
            .map(|entry| (entry.path.clone(), entry.side, entry.line, entry.end_line))
            .or_else(|| self.place());
        let place = place
            .filter(|(_, side, _, last)| *side == Side::New && *last > 0)
            .map(|(path, _, first, last)| (path, first, last));
        let (text, at) = (
            parts.join("\n\n"),
            place
                .as_ref()
                .map(|(path, line, _)| format!("\n\nAt {path}:{line}.")),
        );
        Report {
            text: if text.trim().is_empty() {
                String::new()
            } else {
                text.trim().to_owned() + &at.unwrap_or_default()
            },
            place,
        }
    }

    /// Returns what to say about it. A failure here must not lose the patch.
    async fn propose(&self, patch: &Patch, body: &str) -> String {
        let (job, scope) = (self.job, self.job.delivery.pull.scope());
        if !job
            .settings()
            .fix
            .pull_requests
            .iter()
            .any(|allowed| allowed.matches_name(&scope))
        {
            return String::new();
        }
        // As a branch of ours, a fork's commits would run in CI with the repository's secrets.
        if self.state.from_fork {
            return "I open no pull request for a fork.".to_owned();
        }
        let branch = format!("deputy/fix-{}-{:.8}", job.pull.number, patch.tree);
        let title = format!("Fix a bug in {}", self.state.source_branch);
        let pushed = async {
            let remote = job
                .forge
                .remote(&job.pull)
                .await
                .map_err(|error| error.to_string())?;
            patch
                .push(&remote, &branch, &title, &job.settings().network)
                .await
                .map_err(|error| error.to_string())
        };
        if let Err(why) = pushed.await {
            return format!(
                "I could not push a branch for it. The operator can check that I may write code here: {}",
                one_line(&why)
            );
        }
        match job
            .forge
            .propose(
                &job.pull,
                &Proposal {
                    branch: &branch,
                    target: &self.state.source_branch,
                    title: &title,
                    body,
                },
            )
            .await
        {
            Ok(url) => format!("To take it, merge {url} into this branch."),
            Err(error) => format!(
                "It is on the branch {}, but I could not open a pull request: {}",
                code_span(&branch),
                one_line(&error.to_string())
            ),
        }
    }
}
