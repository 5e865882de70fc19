//! Talks to language models. It knows providers and their failures, and nothing about reviews.

mod anthropic;
mod chat_completions;
mod embeddings;
mod error;
mod model;
mod ollama;
mod protocol;

use deputy_core::report::Usage;
use deputy_core::text::estimate_tokens;
pub use embeddings::Embedder;
pub use error::ModelError;
pub use model::{Model, Models};

#[derive(Debug, Clone)]
pub struct Request {
    /// Sent as `X-Deputy-Step`, for gateways and traces.
    pub step: String,
    pub system: String,
    pub messages: Vec<Message>,
}

impl Request {
    pub fn estimated_tokens(&self) -> usize {
        let of_message = |message: &Message| match message {
            Message::User(blocks) => blocks
                .iter()
                .map(|block| estimate_tokens(&block.text))
                .sum(),
            Message::Assistant(answer) => estimate_tokens(&answer.text),
        };
        estimate_tokens(&self.system) + self.messages.iter().map(of_message).sum::<usize>()
    }
}

#[derive(Debug, Clone)]
pub enum Message {
    User(Vec<Block>),
    Assistant(Answer),
}

impl Message {
    pub fn user(text: String) -> Self {
        Self::User(vec![Block::own(text)])
    }
}

#[derive(Debug, Clone)]
pub struct Block {
    pub text: String,
    /// Other requests begin with the same text up to here, so it is worth caching.
    pub shared: bool,
}

impl Block {
    pub fn own(text: String) -> Self {
        Self {
            text,
            shared: false,
        }
    }

    pub fn shared(text: String) -> Self {
        Self { text, shared: true }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Answer {
    /// Without the model's private reasoning.
    pub text: String,
    /// The output limit ended the answer, not the model.
    pub cut_off: bool,
    pub usage: Usage,
}
