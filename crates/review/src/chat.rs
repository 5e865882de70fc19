//! Answers a comment, with all that a reviewer knows.

use std::sync::Arc;

use deputy_core::diff::Side;
use deputy_core::secrets;
use deputy_core::text::shorten;
use deputy_git::GitError;
use deputy_llm::{Block, Model};
use minijinja::context;

use crate::conversation::Conversation;
use crate::desk::Desk;
use crate::material::{self, Brief, Material};
use crate::tools::Toolbox;
use crate::{Engine, History, Subject, blocking, prompts};

const WITHDRAWN: &str = "VERDICT: WITHDRAWN";
const SILENT: &str = "NO ANSWER NEEDED";
const LINES_AROUND: u32 = 15;
const MOST_THREAD_BYTES: usize = 16_000;

#[derive(Debug, Clone, Default)]
pub struct Talk {
    /// Each author and text. The last is to be answered.
    pub thread: Vec<(String, String)>,
    /// The thread's path, side, and first and last line.
    pub place: Option<(String, Side, u32, u32)>,
    pub may_suggest: bool,
    pub is_on_finding: bool,
    /// Nobody called us by name.
    pub may_stay_silent: bool,
}

#[derive(Debug, Clone)]
pub struct Answer {
    /// Empty if there is nothing to say.
    pub text: String,
    pub withdraws: bool,
}

impl Engine {
    /// The inner error says why the model gave no answer.
    pub async fn chat(
        &self,
        subject: Subject,
        talk: Talk,
    ) -> Result<Result<Answer, String>, GitError> {
        let Some(model) = self.models.for_role("chat") else {
            return Ok(Err(no_model()));
        };
        let room = material::room_bytes(
            model.spec(),
            prompts::fixed("chat_system.md").len() + crate::tools::DEFINITION_BYTES,
        );
        let task = task(&subject, &talk, MOST_THREAD_BYTES.min(room / 4))?;
        let (material, tools) = self
            .read_whole(&subject, room.saturating_sub(task.len()))
            .await?;
        let part = material
            .parts
            .iter()
            .find(|part| {
                talk.place
                    .as_ref()
                    .is_some_and(|(path, ..)| part.paths.contains(path))
            })
            .or(material.parts.first());
        let mut blocks = part.map(|part| part.prefix(true)).unwrap_or_default();
        blocks.extend(
            part.and_then(|part| part.tickets.clone())
                .into_iter()
                .chain([task])
                .map(Block::own),
        );
        let text = self.ask(&subject, model, Some(tools), "chat", blocks).await;
        Ok(text.map(|text| {
            let bare = text.trim_end_matches(['`', '*', '.']);
            match bare.strip_suffix(WITHDRAWN) {
                Some(words) => Answer {
                    text: words.trim_end_matches(['`', '*']).trim().to_owned(),
                    withdraws: talk.is_on_finding,
                },
                None if talk.may_stay_silent && bare.ends_with(SILENT) => Answer {
                    text: String::new(),
                    withdraws: false,
                },
                None => Answer {
                    text,
                    withdraws: false,
                },
            }
        }))
    }

    /// Of the whole pull request as it is now.
    pub async fn summarise(&self, subject: Subject) -> Result<Result<String, String>, GitError> {
        let Some(model) = self.models.for_role("summary") else {
            return Ok(Err(no_model()));
        };
        let task = prompts::fixed("summary.md");
        let (material, _) = self
            .read_whole(
                &subject,
                material::room_bytes(
                    model.spec(),
                    prompts::fixed("chat_system.md").len() + task.len(),
                ),
            )
            .await?;
        let Some(part) = material.parts.first() else {
            return Ok(Ok(
                "This change has no file that can be reviewed.".to_owned()
            ));
        };
        Ok(self
            .ask(
                &subject,
                model,
                None,
                "summary",
                vec![Block::shared(part.opening.clone()), Block::own(task)],
            )
            .await)
    }

    pub(crate) async fn read_whole(
        &self,
        subject: &Subject,
        room: usize,
    ) -> Result<(Material, Arc<Toolbox>), GitError> {
        let library = self.library.clone();
        let (subject, retrieval, web) = (
            Subject {
                history: History::default(),
                ..subject.clone()
            },
            self.retrieval.clone(),
            self.web_search.clone(),
        );
        blocking(move || {
            let codebase = Arc::new(retrieval.open(&subject)?);
            let brief = Brief {
                room: Some(room.max(material::SMALLEST_ROOM_BYTES)),
                ..Brief::default()
            };
            let material = material::gather(
                &subject,
                material::read_change(&subject)?,
                Some(&codebase),
                brief,
            )?;
            Ok((
                material,
                Arc::new(Toolbox::new(&subject, codebase, web.as_ref(), &library)),
            ))
        })
        .await
    }

    async fn ask(
        &self,
        subject: &Subject,
        model: &Model,
        tools: Option<Arc<Toolbox>>,
        step: &str,
        blocks: Vec<Block>,
    ) -> Result<String, String> {
        let desk = Desk::new(
            &subject.budget,
            self.models.fallback(),
            tools,
            subject.settings.values.review.max_tool_turns,
        );
        match Conversation::new(&desk, model)
            .with_system(&prompts::fixed("chat_system.md"))
            .ask_for_notes(step, blocks)
            .await
        {
            Ok(notes) if notes.stop.is_some() => Ok(format!(
                "{}\n\n(The model ran out of room here.)",
                notes.text
            )),
            Ok(notes) => Ok(notes.text),
            Err(stop) => Err(stop.explain(&subject.budget)),
        }
    }
}

fn no_model() -> String {
    "no model is configured. The operator can add [models.default] to the settings".to_owned()
}

fn task(subject: &Subject, talk: &Talk, most_bytes: usize) -> Result<String, GitError> {
    let (mut place, mut code) = (String::new(), String::new());
    let ignored =
        deputy_core::settings::PathPatterns::new(&subject.settings.values.review.ignore_paths);
    if let Some((path, side, first, last)) = talk
        .place
        .as_ref()
        .filter(|(path, .., last)| *last > 0 && ignored.matching(path).is_none())
    {
        let (commit, version) = if *side == Side::Old {
            (&subject.merge_base, ", before the change")
        } else {
            (&subject.head, "")
        };
        let text = subject
            .repository
            .read_file(commit, path)?
            .unwrap_or_default();
        code = text
            .lines(first.saturating_sub(LINES_AROUND), last + LINES_AROUND)
            .map(|(number, line)| format!("{number} | {}\n", shorten(line, 300)))
            .collect();
        place = format!(
            "lines {first} to {last} of {}{version}",
            path.replace(char::is_control, "?")
        );
    }
    let entries = subject
        .history
        .ledger
        .iter()
        .flat_map(|ledger| &ledger.entries);
    let findings: String = entries
        .map(|entry| {
            format!(
                "{} ({}, {}): {}\n",
                entry.location(),
                entry.severity,
                entry.state.as_str(),
                entry.description.replace('\n', " ")
            )
        })
        .collect();
    // The first comment says what the thread is about, and the last ones where it stands.
    let kept = talk
        .thread
        .iter()
        .enumerate()
        .filter(|(at, _)| *at == 0 || at + 7 >= talk.thread.len());
    let thread: Vec<(String, String)> = kept
        .map(|(at, (author, text))| {
            let share = if at + 1 == talk.thread.len() { 2 } else { 8 };
            (
                author.replace(char::is_control, " "),
                shorten(&secrets::mask(text), most_bytes / share).into_owned(),
            )
        })
        .collect();
    Ok(prompts::render(
        "chat.md",
        context! {
            findings => shorten(findings.trim_end(), most_bytes / 2), code => shorten(code.trim_end(), most_bytes / 2), place, thread,
            may_suggest => talk.may_suggest && !code.is_empty(), is_on_finding => talk.is_on_finding, may_stay_silent => talk.may_stay_silent, withdrawn => WITHDRAWN, silent => SILENT,
        },
    ))
}
