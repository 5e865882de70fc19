//! One exchange with a model, with a second try for an answer that cannot be used.

use deputy_core::finding::{Dropped, Finding};
use deputy_core::report::Usage;
use deputy_llm::{Answer, Block, Message, Model, ModelError, Request};
use minijinja::context;

use crate::answer::{self, Parsed};
use crate::prompts;

const CUT_OFF: &str =
    "its answer was cut off or empty twice. Raise the model's `max_output_tokens`";

/// What a step yielded. It can hold findings and a failure at once.
#[derive(Debug, Default)]
pub(crate) struct Harvest {
    pub findings: Vec<Finding>,
    pub unusable: Vec<Dropped>,
    pub failure: Option<String>,
}

impl Harvest {
    pub fn failed(reason: impl ToString) -> Self {
        Self {
            failure: Some(reason.to_string()),
            ..Self::default()
        }
    }
}

pub(crate) struct Conversation<'a> {
    model: &'a Model,
    request: Request,
    pub usage: Usage,
}

/// An answer in plain words.
pub(crate) struct Notes {
    pub text: String,
    /// Set if the text is only the beginning.
    pub failure: Option<String>,
}

impl<'a> Conversation<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            request: Request {
                step: String::new(),
                system: prompts::fixed("system.md"),
                messages: Vec::new(),
            },
            usage: Usage::default(),
        }
    }

    pub async fn ask_for_notes(&mut self, step: &str, blocks: Vec<Block>) -> Result<Notes, String> {
        self.request.messages.push(Message::User(blocks));
        let is_whole = |answer: &Answer| !answer.cut_off && !answer.text.is_empty();
        let mut answer = self.send(step).await.map_err(|error| error.to_string())?;
        if !is_whole(&answer) {
            self.add_hint(true, "");
            match self.send(step).await {
                Ok(second) if !second.text.is_empty() => answer = second,
                Err(error) if answer.text.is_empty() => return Err(error.to_string()),
                _ => {}
            }
        }
        if answer.text.is_empty() {
            return Err(CUT_OFF.to_owned());
        }
        let notes = Notes {
            text: answer.text.clone(),
            failure: (!is_whole(&answer)).then(|| CUT_OFF.to_owned()),
        };
        self.request.messages.push(Message::Assistant(answer));
        Ok(notes)
    }

    pub async fn ask_for_findings(&mut self, step: &str, blocks: Vec<Block>) -> Harvest {
        self.request.messages.push(Message::User(blocks));
        let mut harvest = Harvest::default();
        for _ in 0..2 {
            let answer = match self.send(step).await {
                Ok(answer) => answer,
                Err(error) => {
                    return Harvest {
                        failure: Some(error.to_string()),
                        ..harvest
                    };
                }
            };
            let parsed = answer::parse(&answer.text);
            let problem = problem(parsed.as_ref());
            let cut_off = answer.cut_off
                || answer.text.is_empty()
                || parsed.as_ref().is_some_and(|parsed| !parsed.is_whole);
            let Parsed {
                findings, unusable, ..
            } = parsed.unwrap_or_default();
            // What a first, broken answer got right stands unless the second restates it.
            harvest
                .findings
                .retain(|earlier| !findings.iter().any(|later| later.overlaps(earlier)));
            harvest.findings.extend(findings);
            harvest.unusable = unusable;
            let Some(problem) = problem else {
                return Harvest {
                    failure: None,
                    ..harvest
                };
            };
            self.add_hint(cut_off, &problem);
            harvest.failure = Some(if cut_off {
                CUT_OFF.to_owned()
            } else {
                format!(
                    "its answer could not be read twice ({problem}). The model may be too weak to follow the format"
                )
            });
        }
        harvest
    }

    /// The broken answer is left out, so that the second try fits wherever the first did.
    fn add_hint(&mut self, cut_off: bool, problem: &str) {
        if let Some(Message::User(blocks)) = self.request.messages.last_mut() {
            blocks.push(Block::own(prompts::render(
                "again.md",
                context! { cut_off, problem },
            )));
        }
    }

    async fn send(&mut self, step: &str) -> Result<Answer, ModelError> {
        step.clone_into(&mut self.request.step);
        let answer = self.model.complete(&self.request).await?;
        self.usage += answer.usage;
        Ok(answer)
    }
}

fn problem(parsed: Option<&Parsed>) -> Option<String> {
    match parsed {
        None => Some("it has no `<comments>` element".to_owned()),
        Some(parsed) if !parsed.is_whole => Some("it ends early".to_owned()),
        Some(parsed) => parsed
            .unusable
            .first()
            .map(|comment| format!("a comment was unusable, as {}", comment.reason)),
    }
}
