//! What all the model calls of one review share: the budget, the tools and the cached prefix.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use deputy_core::report::Usage;
use deputy_core::text::estimate_tokens;
use deputy_llm::{Answer, Message, Model, Request};
use tokio::sync::watch;

use crate::budget::{Budget, Purpose, Spend};
use crate::tools::Toolbox;

/// A prefix is cached once its first answer starts, which takes less than this.
const LONGEST_WARM_UP: Duration = Duration::from_secs(15);
/// No provider caches a shorter prefix.
const SHORTEST_CACHED_TOKENS: usize = 512;
const USUAL_ANSWER_TOKENS: usize = 600;

/// Why a step did not finish.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Stop {
    Failed(String),
    Capped,
}

impl Stop {
    /// To follow "because".
    pub fn explain(self, budget: &Budget) -> String {
        match self {
            Self::Failed(reason) => format!("the model failed: {reason}"),
            Self::Capped => format!(
                "the spending cap `limits.{}` is reached. The operator can raise it",
                budget.reached().unwrap_or_default()
            ),
        }
    }
}

pub(crate) struct Desk<'a> {
    pub budget: &'a Budget,
    pub fallback: Option<&'a Model>,
    pub tools: Option<Arc<Toolbox>>,
    pub max_tool_turns: usize,
    /// By model and prefix. A channel closes when the first call with that prefix has ended.
    warming: Mutex<HashMap<String, watch::Receiver<()>>>,
    warnings: Mutex<Vec<String>>,
}

impl<'a> Desk<'a> {
    pub fn new(
        budget: &'a Budget,
        fallback: Option<&'a Model>,
        tools: Option<Arc<Toolbox>>,
        max_tool_turns: usize,
    ) -> Self {
        Self {
            budget,
            fallback,
            tools: tools.filter(|_| max_tool_turns > 0),
            max_tool_turns,
            warming: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    /// If `model` fails and the fallback answers, `model` becomes the fallback.
    pub async fn call(&self, model: &mut &'a Model, request: &Request) -> Result<Answer, Stop> {
        let failure = match self.call_once(model, request).await {
            Err(Stop::Failed(failure)) => failure,
            result => return result,
        };
        let fits = |fallback: &Model| {
            request.estimated_tokens() + fallback.spec().max_output_tokens
                <= fallback.spec().context_window
        };
        let Some(fallback) = self
            .fallback
            .filter(|fallback| !std::ptr::eq(*fallback, *model) && fits(fallback))
        else {
            return Err(Stop::Failed(failure));
        };
        let answer = self
            .call_once(fallback, request)
            .await
            .map_err(|stop| match stop {
                Stop::Failed(second) => Stop::Failed(format!(
                    "{failure}. The fallback model failed too: {second}"
                )),
                Stop::Capped => Stop::Capped,
            })?;
        self.warn(format!(
            "The fallback model {} stood in for {}: {failure}.",
            fallback.spec().model,
            model.spec().model
        ));
        *model = fallback;
        Ok(answer)
    }

    async fn call_once(&self, model: &Model, request: &Request) -> Result<Answer, Stop> {
        if let Some(answer) = self.budget.journal.recall(model, request) {
            self.budget.record(&request.step, answer.usage, false);
            return Ok(answer);
        }
        let _leading = self.lead_or_follow(model, request).await;
        let _hold = self
            .budget
            .hold(
                Purpose::Call,
                estimate(model, request.estimated_tokens(), 0),
            )
            .await
            .ok_or(Stop::Capped)?;
        let answer = model
            .complete(request)
            .await
            .map_err(|error| Stop::Failed(error.to_string()))?;
        self.budget.journal.keep(model, request, &answer);
        self.budget.record(&request.step, answer.usage, true);
        self.budget.transcript.add(request, &answer);
        Ok(answer)
    }

    /// Calls that start together would each pay for the whole prefix, so one goes ahead.
    async fn lead_or_follow(&self, model: &Model, request: &Request) -> Option<watch::Sender<()>> {
        let [Message::User(blocks)] = &request.messages[..] else {
            return None;
        };
        let shared: usize = blocks
            .iter()
            .filter(|block| block.shared)
            .map(|block| estimate_tokens(&block.text))
            .sum();
        let key = request
            .cache_key
            .as_ref()
            .filter(|_| shared + estimate_tokens(&request.system) >= SHORTEST_CACHED_TOKENS)?;
        let (leading, own) = watch::channel(());
        let mut first = locked(&self.warming)
            .entry(format!(
                "{} {} {key}",
                model.spec().base_url,
                model.spec().model
            ))
            .or_insert_with(|| own.clone())
            .clone();
        if first.same_channel(&own) {
            return Some(leading);
        }
        let _ = tokio::time::timeout(LONGEST_WARM_UP, first.changed()).await;
        None
    }

    pub fn warn(&self, warning: String) {
        let mut warnings = locked(&self.warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        locked(&self.warnings).clone()
    }
}

/// What one call will about use.
pub(crate) fn estimate(model: &Model, input_tokens: usize, cached_tokens: usize) -> Spend {
    let usage = Usage {
        input_tokens: input_tokens as u64,
        cached_input_tokens: cached_tokens as u64,
        output_tokens: USUAL_ANSWER_TOKENS.min(model.spec().max_output_tokens) as u64,
        ..Usage::default()
    };
    Usage {
        cost: model.spec().prices.map(|prices| prices.of(&usage)),
        ..usage
    }
    .into()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
