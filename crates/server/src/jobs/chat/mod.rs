//! Answers comments. A marker on each answer names its question, so none is answered twice.

mod commands;
mod config;
mod fix;

use deputy_core::command::Command;
use deputy_core::diff::Side;
use deputy_core::ledger::{Entry, Life};
use deputy_forge::reply::{code_span, one_line};
use deputy_forge::{Comment, ForgeError, Person, Posted, PullRequest, Reply, Said, read_posted};
use deputy_review::{Subject, Talk};

use super::error::JobError;
use super::job::{Ending, Job};

/// One comment that is meant for us.
struct Call<'a> {
    job: &'a Job<'a>,
    state: &'a PullRequest,
    posted: &'a Posted,
    comment: &'a Comment,
    /// `None` for a plain reply to a finding.
    command: Option<Command>,
}

impl Job<'_> {
    pub async fn chat(&self) -> Result<Ending, JobError> {
        let posted = read_posted(self.forge, &self.pull).await?;
        let calls = self.calls(&posted).await?;
        if calls.is_empty() {
            return Ok(Ending::skipped("no comment is waiting for an answer"));
        }
        let state = self.forge.pull_request(&self.pull).await?;
        let mut done = Vec::new();
        for (comment, command) in calls {
            done.push(
                Call {
                    job: self,
                    state: &state,
                    posted: &posted,
                    comment,
                    command,
                }
                .handle()
                .await?,
            );
        }
        Ok(Ending::done(&done.join("; ")))
    }

    pub async fn post_failed_answer(&self, error: &JobError) -> Result<(), JobError> {
        let posted = read_posted(self.forge, &self.pull).await?;
        for (to, _) in self
            .calls(&posted)
            .await?
            .into_iter()
            .filter(|(_, command)| command.is_some())
        {
            let text = format!(
                "I could not answer. {}. Ask again once that is mended.",
                one_line(&error.failure().to_string())
            );
            Reply {
                forge: self.forge,
                pull: &self.pull,
                to,
            }
            .say(&text, Said::Answer)
            .await?;
        }
        Ok(())
    }

    async fn calls<'p>(
        &'p self,
        posted: &'p Posted,
    ) -> Result<Vec<(&'p Comment, Option<Command>)>, JobError> {
        let Some(sent) = &self.event.comment else {
            return Ok(Vec::new());
        };
        let is_last = |comment: &Comment| {
            posted
                .comments
                .iter()
                .rfind(|other| other.thread == comment.thread)
                .is_some_and(|last| last.id == comment.id)
        };
        let meant: Vec<&Comment> = if sent.id.is_empty() {
            posted
                .comments
                .iter()
                .filter(|comment| {
                    comment.author.id == sent.author.id
                        && comment.place.is_some()
                        && is_last(comment)
                })
                .collect()
        } else {
            // The list knows more than the webhook, but can lag behind it.
            vec![
                posted
                    .comments
                    .iter()
                    .find(|comment| {
                        comment.id == sent.id && comment.author.name == sent.author.name
                    })
                    .unwrap_or(sent),
            ]
        };
        let handles = self.forge.handles().await?;
        let waiting = meant.into_iter().filter(|comment| {
            !comment.is_own
                && !comment.author.is_bot
                && !handles.contains(&comment.author.name)
                && !posted.has_answered(comment)
        });
        let calls = waiting.map(|comment| (comment, Command::parse(&comment.body, &handles)));
        Ok(calls
            .filter(|(comment, command)| {
                command.is_some() || posted.finding_above(comment).is_some()
            })
            .collect())
    }
}

impl Call<'_> {
    /// Returns what was done, for the log.
    async fn handle(&self) -> Result<&'static str, JobError> {
        let Job {
            services, delivery, ..
        } = self.job;
        let (chat, person) = (&services.settings.chat, &self.comment.author);
        let number = services
            .store
            .count_call(&self.id("call"), &delivery.pull.forge, &person.id)
            .await?;
        if number > chat.per_hour.into() {
            // Said once, or the refusals would be the flood.
            if number == i64::from(chat.per_hour) + 1 && self.command.is_some() {
                self.say(&format!("You have reached the limit of {} calls in an hour (`chat.per_hour`). Try again later.", chat.per_hour)).await?;
            }
            return Ok("Over the limit for one person");
        }
        let is_author = person.id == self.state.author.id;
        let is_allowed = match &self.command {
            Some(Command::Help | Command::Misspelt(_)) => true,
            None | Some(Command::Question(_)) if is_author || chat.allow_anyone => true,
            Some(Command::Review { .. } | Command::Summary) if chat.allow_anyone => true,
            _ => self.may_write(person).await?,
        };
        match &self.command {
            None if !is_allowed => return Ok("Not allowed"),
            Some(_) if !is_allowed => {
                self.say(&format!("That needs write access to this repository. If you have it and I may not look that up, the operator can add {} to the forge's `writers`.", code_span(&person.id))).await?;
                return Ok("Not allowed");
            }
            None | Some(Command::Question(_)) => self.answer().await?,
            Some(command) => self.obey(command).await?,
        }
        Ok("Answered")
    }

    async fn may_write(&self, person: &Person) -> Result<bool, JobError> {
        let Job {
            services,
            delivery,
            forge,
            pull,
            ..
        } = self.job;
        if services
            .settings
            .forges
            .get(&delivery.pull.forge)
            .is_some_and(|forge| {
                forge
                    .writers
                    .iter()
                    .any(|writer| writer.eq_ignore_ascii_case(&person.id))
            })
        {
            return Ok(true);
        }
        match forge.may_write(pull, person).await {
            Err(ForgeError::Denied { .. } | ForgeError::Refused { .. }) => Ok(false),
            known => Ok(known?),
        }
    }

    async fn answer(&self) -> Result<(), JobError> {
        let Some(subject) = self.begin().await? else {
            return Ok(());
        };
        let finding = self.finding();
        let may_suggest = self.reply().can_suggest().await && self.stands_on_its_lines();
        let is_part = |comment: &&Comment| {
            !comment.thread.is_empty()
                || comment.is_own && !comment.body.contains("deputy:summary")
                || Command::may_be_in(&comment.body)
        };
        let thread = self
            .posted
            .thread_of(self.comment)
            .into_iter()
            .filter(is_part)
            .map(|comment| {
                (
                    if comment.is_own {
                        "You".to_owned()
                    } else {
                        format!("@{}", comment.author.name)
                    },
                    comment.without_marker().to_owned(),
                )
            });
        let talk = Talk {
            thread: thread.collect(),
            place: self.tracked_place().or_else(|| self.place()),
            may_suggest,
            is_on_finding: finding.is_some_and(|entry| entry.state == Life::Open),
            may_stay_silent: self.command.is_none(),
        };
        let answer = match self
            .job
            .spending(
                subject.budget.clone(),
                self.job.engine().chat(subject, talk),
            )
            .await?
        {
            Ok(answer) => answer,
            Err(why) => {
                return self
                    .say(&format!("I could not answer, because {}.", one_line(&why)))
                    .await;
            }
        };
        self.job.ensure_lease().await?;
        // Whoever merely may ask cannot talk a finding away.
        let may_decline = self.comment.author.id == self.state.author.id
            || !self.job.services.settings.chat.allow_anyone
            || self.may_write(&self.comment.author).await?;
        match finding.filter(|_| answer.withdraws && may_decline) {
            Some(entry) => {
                self.decline(
                    entry,
                    &format!("{}\n\nI withdraw this finding.", answer.text),
                )
                .await
            }
            None if answer.text.is_empty() => Ok(()),
            None => Ok(self
                .reply()
                .relay(&answer.text, may_suggest, Said::Answer)
                .await?),
        }
    }

    /// Shows that the comment was seen, and fetches what the model needs. `None` if there is nothing to do.
    async fn begin(&self) -> Result<Option<Subject>, JobError> {
        if !self.state.open {
            if self.command.is_some() {
                self.say("This pull request is closed, so I no longer read it.")
                    .await?;
            }
            return Ok(None);
        }
        let has_reacted = self
            .job
            .forge
            .acknowledge(&self.job.pull, self.comment)
            .await;
        if matches!(has_reacted, Ok(false))
            && self.command.is_some()
            && !self.posted.has_shown_seen(self.comment)
        {
            self.reply().say("Looking into it.", Said::Seen).await?;
        }
        let subject = self.job.fetch(self.state, self.posted).await?;
        if !subject.settings.values.review.enabled {
            return self
                .say("I am switched off in this repository (`review.enabled`).")
                .await
                .map(|()| None);
        }
        self.job.with_tickets(subject, self.state).await.map(Some)
    }

    /// The thread's path, side, and first and last line.
    fn place(&self) -> Option<(String, Side, u32, u32)> {
        self.comment.place.as_ref().map(|place| {
            (
                place.path.clone(),
                place.side,
                place.first_line.unwrap_or(place.line),
                place.line,
            )
        })
    }

    /// Not every forge moves a comment with its line, but the ledger does.
    fn tracked_place(&self) -> Option<(String, Side, u32, u32)> {
        self.finding()
            .filter(|entry| !entry.state.is_over())
            .map(|entry| (entry.path.clone(), entry.side, entry.line, entry.end_line))
    }

    fn stands_on_its_lines(&self) -> bool {
        self.finding().is_none() || self.tracked_place() == self.place()
    }

    /// A finding that stands in the summary has no thread, and is named by its place.
    fn finding_named_in(&self, words: &str) -> Option<&Entry> {
        let mut words = words
            .split_whitespace()
            .map(|word| word.trim_matches(['`', ',', '.']));
        words.find_map(|word| {
            self.posted.ledger.open().find(|entry| {
                word == entry.location() || word == format!("{}:{}", entry.path, entry.line)
            })
        })
    }

    fn finding(&self) -> Option<&Entry> {
        self.posted
            .ledger
            .entry(self.posted.finding_above(self.comment)?.0)
    }

    /// The same on every attempt.
    fn id(&self, purpose: &str) -> String {
        format!(
            "{purpose}-{}",
            deputy_core::digest(&[&self.job.describe(), &self.comment.key()])
        )
    }

    fn reply(&self) -> Reply<'_> {
        Reply {
            forge: self.job.forge,
            pull: &self.job.pull,
            to: self.comment,
        }
    }

    async fn say(&self, markdown: &str) -> Result<(), JobError> {
        self.job.ensure_lease().await?;
        Ok(self.reply().say(markdown, Said::Answer).await?)
    }
}
