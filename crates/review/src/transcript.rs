//! The model calls of one review in full, for an operator who has asked to keep them.

use std::sync::{Arc, Mutex, PoisonError};

use deputy_llm::{Answer, Message, Request};

/// Clones share their calls. The default one keeps nothing.
#[derive(Clone, Default)]
pub struct Transcript(Option<Arc<Mutex<Vec<Exchange>>>>);

#[derive(Debug, Clone)]
pub struct Exchange {
    pub step: String,
    pub prompt: String,
    pub answer: String,
}

impl Transcript {
    pub fn kept() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn take(&self) -> Vec<Exchange> {
        self.0
            .as_ref()
            .map(|calls| std::mem::take(&mut *calls.lock().unwrap_or_else(PoisonError::into_inner)))
            .unwrap_or_default()
    }

    pub(crate) fn add(&self, request: &Request, answer: &Answer) {
        let Some(calls) = &self.0 else { return };
        let exchange = Exchange {
            step: request.step.clone(),
            prompt: prompt_of(request),
            answer: said(answer),
        };
        calls
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(exchange);
    }
}

pub(crate) fn prompt_of(request: &Request) -> String {
    let messages = request.messages.iter().map(|message| match message {
        Message::User(blocks) => blocks
            .iter()
            .map(|block| format!("\n\n{}", block.text))
            .collect(),
        Message::Assistant(answer) => format!("\n\n[model]\n{}", said(answer)),
        Message::ToolResults(results) => results
            .iter()
            .map(|(call, text)| format!("\n\n[{}]\n{text}", call.name))
            .collect::<String>(),
    });
    request.system.clone() + &messages.collect::<String>()
}

fn said(answer: &Answer) -> String {
    answer
        .tool_calls
        .iter()
        .fold(answer.text.clone(), |text, call| {
            format!("{text}\n{}({})", call.name, call.arguments)
        })
}
