//! What each command does. Its effect comes before its answer, which marks it as done.

use deputy_core::command::Command;
use deputy_core::ledger::Entry;
use deputy_core::secrets;
use deputy_fix::Goal;
use deputy_forge::reply::{code_span, one_line};
use deputy_forge::{Said, Trigger};

use super::{Call, config};
use crate::jobs::error::JobError;
use crate::webhooks::StoredEvent;

const HELP: &str = include_str!("help.md");
const LONGEST_NOTE: usize = 500;
const MOST_NOTES: usize = 30;

impl Call<'_> {
    pub(super) async fn obey(&self, command: &Command) -> Result<(), JobError> {
        let (store, key) = (&self.job.services.store, &self.job.delivery.pull);
        let text = match command {
            Command::Help | Command::Question(_) => HELP.trim_end().to_owned(),
            Command::Misspelt(meant) => {
                format!("Did you mean `#dd {meant}`? `#dd help` lists the commands.")
            }
            Command::Review { .. } | Command::Port(_) if !self.state.open => {
                "This pull request is closed, so I no longer review it.".to_owned()
            }
            Command::Review { is_full: false, .. } if self.posted.covers_completely(self.state) => {
                "Nothing is new since my last review. `#dd review full` reads it all again."
                    .to_owned()
            }
            Command::Review { is_full, focus } => {
                self.queue(StoredEvent {
                    is_full: *is_full,
                    focus: secrets::mask(focus).into_owned(),
                    ..StoredEvent::new(Trigger::Asked, self.job.pull.installation)
                })
                .await?;
                "The review is on its way. Its result will be in the summary.".to_owned()
            }
            Command::Port(None) => "Name both files: `#dd port SOURCE TARGET`.".to_owned(),
            Command::Port(port) => {
                self.queue(StoredEvent {
                    is_full: true,
                    port: port.clone(),
                    ..StoredEvent::new(Trigger::Asked, self.job.pull.installation)
                })
                .await?;
                "I will compare the two in a new review. Its result will be in the summary."
                    .to_owned()
            }
            Command::Summary => return self.summarise().await,
            Command::Fix(words) => return self.fix(words, Goal::Patch(None)).await,
            Command::Prove(words) => return self.fix(words, Goal::Proof).await,
            Command::Ignore(words) => return self.ignore(words).await,
            Command::Remember(note) => self.remember(note).await?,
            Command::Notes => {
                let notes: String = store
                    .notes(Some(key))
                    .await?
                    .iter()
                    .map(|note| {
                        format!(
                            "- `{}` {} ({})\n",
                            note.id,
                            one_line(&note.text),
                            code_span(&note.author)
                        )
                    })
                    .collect();
                if notes.is_empty() {
                    "I have no notes on this repository. Add one with `#dd remember TEXT`."
                        .to_owned()
                } else {
                    format!("{notes}\n`#dd forget ID` deletes one.")
                }
            }
            Command::Forget(id) => match store
                .notes(Some(key))
                .await?
                .iter()
                .find(|note| note.id == id.trim_matches('`'))
            {
                Some(note) => store
                    .delete_note(&note.id)
                    .await
                    .map(|_| format!("Forgotten: {}", one_line(&note.text)))?,
                None => {
                    "This repository has no note with that id. `#dd notes` lists them.".to_owned()
                }
            },
            Command::Pause => store.set_paused(key, true).await.map(|()| {
                "Paused: pushes get no review until `#dd resume`. `#dd review` still works."
                    .to_owned()
            })?,
            Command::Resume => {
                store.set_paused(key, false).await?;
                self.queue(StoredEvent::new(
                    Trigger::Reopened,
                    self.job.pull.installation,
                ))
                .await?;
                "Resumed. I will review whatever was pushed in the meantime.".to_owned()
            }
            Command::Config => config::table(
                self.job.services,
                &key.scope(),
                &self.job.fetch(self.state, self.posted).await?.settings,
            ),
        };
        self.say(&text).await
    }

    async fn queue(&self, event: StoredEvent) -> Result<(), JobError> {
        self.job
            .services
            .store
            .receive(&event.delivery(
                self.job.delivery.pull.clone(),
                self.id("job"),
                self.state.head.clone(),
            ))
            .await?;
        Ok(())
    }

    async fn summarise(&self) -> Result<(), JobError> {
        let Some(subject) = self.begin().await? else {
            return Ok(());
        };
        match self
            .job
            .spending(subject.budget.clone(), self.job.engine().summarise(subject))
            .await?
        {
            Ok(text) => Ok(self.reply().relay(&text, false, Said::Answer).await?),
            Err(why) => {
                self.say(&format!(
                    "I could not write a summary, because {}.",
                    one_line(&why)
                ))
                .await
            }
        }
    }

    async fn remember(&self, note: &str) -> Result<String, JobError> {
        let (store, key) = (&self.job.services.store, &self.job.delivery.pull);
        let note = secrets::mask(note)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        Ok(if note.len() > LONGEST_NOTE {
            format!("A note can have {LONGEST_NOTE} bytes. Longer guidance belongs in `REVIEW.md`.")
        } else if store.notes(Some(key)).await?.len() >= MOST_NOTES {
            format!(
                "This repository has {MOST_NOTES} notes already. Move some to `REVIEW.md`; `#dd notes` lists them."
            )
        } else {
            format!(
                "Noted for later reviews of this repository. `#dd forget {}` deletes it.",
                store
                    .add_note(key, &note, &self.comment.author.name)
                    .await?
            )
        })
    }

    async fn ignore(&self, words: &str) -> Result<(), JobError> {
        match self.finding().or_else(|| self.finding_named_in(words)) {
            Some(entry) => self.decline(entry, "Declined. I will not raise this again on this pull request.").await,
            None => self.say("Which finding? Write `#dd ignore` in its thread, or name its place as the summary does: `#dd ignore PATH:LINE`. To stop reviews here, use `#dd pause`.").await,
        }
    }

    /// The answer's marker is what declines it. The thread and the summary follow.
    pub(super) async fn decline(&self, entry: &Entry, text: &str) -> Result<(), JobError> {
        self.reply()
            .relay(text, false, Said::Declined(&entry.fingerprint))
            .await?;
        if let Some(comment) = self.posted.findings.get(&entry.fingerprint)
            && let Err(error) = self.job.forge.resolve(&self.job.pull, comment).await
        {
            tracing::warn!(%error, "a declined thread could not be resolved");
        }
        self.queue(StoredEvent::new(
            Trigger::Threads,
            self.job.pull.installation,
        ))
        .await
    }
}
