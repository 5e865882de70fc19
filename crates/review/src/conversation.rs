//! One exchange with a model: its tool calls, and a second try for an answer that cannot be used.

use deputy_core::digest;
use deputy_core::finding::{Dropped, Finding};
use deputy_core::text::{BYTES_PER_TOKEN, shorten};
use deputy_llm::{Answer, Block, Message, Model, Request, ToolCall};
use minijinja::context;

use crate::answer::{self, Parsed};
use crate::desk::{Desk, Stop};
use crate::prompts;
use crate::tools::OwnTools;

const CUT_OFF: &str =
    "its answer was cut off or empty twice. Raise the model's `max_output_tokens`";
const NO_MORE_TOOLS: &str = "No tool calls are left. Answer now, from what you have seen.";
/// Of all the tool results of one conversation.
const MOST_RESULT_BYTES: usize = 80_000;
const MOST_CALLS_IN_A_TURN: usize = 10;

/// What a step yielded. It can hold findings and a stop at once.
#[derive(Debug, Default)]
pub(crate) struct Harvest {
    pub findings: Vec<Finding>,
    pub unusable: Vec<Dropped>,
    /// The last answer, whole.
    pub text: String,
    /// The first pass, if there was one.
    pub notes: String,
    pub stop: Option<Stop>,
}

impl Harvest {
    pub fn stopped(stop: Stop) -> Self {
        Self {
            stop: Some(stop),
            ..Self::default()
        }
    }
}

pub(crate) struct Conversation<'a> {
    desk: &'a Desk<'a>,
    model: &'a Model,
    own_tools: Option<&'a dyn OwnTools>,
    request: Request,
    turns_left: usize,
    result_bytes_left: usize,
}

/// An answer in plain words.
pub(crate) struct Notes {
    pub text: String,
    /// Set if the text is only the beginning.
    pub stop: Option<Stop>,
}

impl<'a> Conversation<'a> {
    /// Every step gets the same tools and system prompt, or no prefix could be shared.
    pub fn new(desk: &'a Desk<'a>, model: &'a Model) -> Self {
        let tools = desk
            .tools
            .as_ref()
            .filter(|_| model.calls_tools())
            .map(|tools| tools.offered())
            .unwrap_or_default();
        Self {
            desk,
            model,
            own_tools: None,
            request: Request {
                system: prompts::fixed("system.md"),
                tools,
                ..Request::default()
            },
            turns_left: desk.max_tool_turns,
            result_bytes_left: MOST_RESULT_BYTES,
        }
    }

    pub fn without_tools(mut self) -> Self {
        self.request.tools.clear();
        self
    }

    /// They are offered only where the usual ones are.
    pub fn with_own_tools(mut self, own: Option<&'a dyn OwnTools>) -> Self {
        self.own_tools = own.filter(|_| !self.request.tools.is_empty());
        self.request
            .tools
            .extend(self.own_tools.into_iter().flat_map(OwnTools::offered));
        self
    }

    pub fn renew_turns(&mut self) {
        (self.turns_left, self.result_bytes_left) = (self.desk.max_tool_turns, MOST_RESULT_BYTES);
    }

    pub fn with_system(mut self, system: &str) -> Self {
        system.clone_into(&mut self.request.system);
        self
    }

    pub async fn ask_for_notes(&mut self, step: &str, blocks: Vec<Block>) -> Result<Notes, Stop> {
        self.say(blocks);
        let is_whole = |answer: &Answer| !answer.cut_off && !answer.text.is_empty();
        let mut answer = self.send(step).await?;
        if !is_whole(&answer) {
            self.add_hint(true, "");
            match self.send(step).await {
                Ok(second) if !second.text.is_empty() => answer = second,
                Err(stop) if answer.text.is_empty() => return Err(stop),
                _ => {}
            }
        }
        let cut_off = Stop::Failed(CUT_OFF.to_owned());
        if answer.text.is_empty() {
            return Err(cut_off);
        }
        let notes = Notes {
            text: answer.text.clone(),
            stop: (!is_whole(&answer)).then_some(cut_off),
        };
        self.request.messages.push(Message::Assistant(answer));
        Ok(notes)
    }

    pub async fn ask_for_findings(&mut self, step: &str, blocks: Vec<Block>) -> Harvest {
        self.say(blocks);
        let mut harvest = Harvest::default();
        for _ in 0..2 {
            let answer = match self.send(step).await {
                Ok(answer) => answer,
                Err(stop) => {
                    return Harvest {
                        stop: Some(stop),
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
            (harvest.unusable, harvest.text) = (unusable, answer.text);
            let Some(problem) = problem else {
                return Harvest {
                    stop: None,
                    ..harvest
                };
            };
            self.add_hint(cut_off, &problem);
            harvest.stop = Some(Stop::Failed(if cut_off {
                CUT_OFF.to_owned()
            } else {
                format!(
                    "its answer could not be read twice ({problem}). The model may be too weak to follow the format"
                )
            }));
        }
        harvest
    }

    fn say(&mut self, blocks: Vec<Block>) {
        if let (None, Some(opening)) = (
            &self.request.cache_key,
            blocks.first().filter(|block| block.shared),
        ) {
            self.request.cache_key = Some(digest(&[&opening.text]));
        }
        self.request.messages.push(Message::User(blocks));
    }

    /// The broken answer is left out, so that the second try fits wherever the first did.
    fn add_hint(&mut self, cut_off: bool, problem: &str) {
        let hint = Block::own(prompts::render("again.md", context! { cut_off, problem }));
        match self.request.messages.last_mut() {
            Some(Message::User(blocks)) => blocks.push(hint),
            _ => self.request.messages.push(Message::User(vec![hint])),
        }
    }

    /// Returns the first answer that calls no tool.
    async fn send(&mut self, step: &str) -> Result<Answer, Stop> {
        step.clone_into(&mut self.request.step);
        let mut refusals_left: u8 = 2;
        loop {
            let answer = self.desk.call(&mut self.model, &self.request).await?;
            if answer.tool_calls.is_empty() {
                return Ok(answer);
            }
            if self.turns_left == 0 {
                refusals_left = refusals_left.checked_sub(1).ok_or_else(|| Stop::Failed("it went on calling tools after its last turn. Raise `review.max_tool_turns`, or set `tools = false` for this model".to_owned()))?;
            }
            let calls = answer.tool_calls.clone();
            self.request.messages.push(Message::Assistant(answer));
            let results = self.run_tools(calls).await;
            self.request.messages.push(Message::ToolResults(results));
        }
    }

    async fn run_tools(&mut self, calls: Vec<ToolCall>) -> Vec<(ToolCall, String)> {
        /// A shorter result would tell nothing.
        const SHORTEST_RESULT: usize = 300;
        /// For the questions that are still to come.
        const RESERVED_TOKENS: usize = 1000;
        let spec = self.model.spec();
        let free_tokens = spec.context_window.saturating_sub(
            self.request.estimated_tokens() * 9 / 8 + 2 * spec.max_output_tokens + RESERVED_TOKENS,
        );
        self.result_bytes_left = self
            .result_bytes_left
            .min(free_tokens * (BYTES_PER_TOKEN - 1));
        let mut results = Vec::new();
        for call in calls {
            let result = match self
                .desk
                .tools
                .as_ref()
                .filter(|_| self.turns_left > 0 && self.result_bytes_left >= SHORTEST_RESULT)
            {
                None => NO_MORE_TOOLS.to_owned(),
                Some(_) if results.len() >= MOST_CALLS_IN_A_TURN => {
                    format!("Not run: a turn has at most {MOST_CALLS_IN_A_TURN} calls.")
                }
                Some(tools) => shorten(
                    &tools.run(&call, self.own_tools, self.desk).await,
                    self.result_bytes_left,
                )
                .into_owned(),
            };
            self.result_bytes_left = self.result_bytes_left.saturating_sub(result.len());
            results.push((call, result));
        }
        self.turns_left = if self.result_bytes_left < SHORTEST_RESULT {
            0
        } else {
            self.turns_left.saturating_sub(1)
        };
        if let Some((_, last)) = results
            .last_mut()
            .filter(|(_, last)| self.turns_left == 0 && last != NO_MORE_TOOLS)
        {
            *last += &format!("\n\n{NO_MORE_TOOLS}");
        }
        results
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
