//! Talks to language models. It knows providers and their failures, and nothing about reviews.

mod anthropic;
mod chat_completions;
mod embeddings;
mod error;
mod model;
mod ollama;
mod protocol;
mod quirks;
mod responses;

use deputy_core::report::Usage;
use deputy_core::text::estimate_tokens;
pub use embeddings::Embedder;
pub use error::ModelError;
pub use model::{Model, Models};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Sent as `X-Deputy-Step`, for gateways and traces.
    pub step: String,
    /// The same for requests that begin alike, so that they reach the same cache.
    pub cache_key: Option<String>,
    /// Left out for a model that cannot call tools.
    pub tools: Vec<Tool>,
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
            Message::Assistant(answer) => {
                estimate_tokens(&answer.text)
                    + answer
                        .tool_calls
                        .iter()
                        .map(|call| estimate_tokens(&call.arguments) + 10)
                        .sum::<usize>()
            }
            Message::ToolResults(results) => {
                results.iter().map(|(_, text)| estimate_tokens(text)).sum()
            }
        };
        let of_tool = |tool: &Tool| {
            estimate_tokens(tool.description) + estimate_tokens(&tool.parameters.to_string()) + 10
        };
        estimate_tokens(&self.system)
            + self.tools.iter().map(of_tool).sum::<usize>()
            + self.messages.iter().map(of_message).sum::<usize>()
    }
}

#[derive(Debug, Clone)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON schema.
    pub parameters: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be valid JSON.
    pub arguments: String,
}

#[derive(Debug, Clone)]
pub enum Message {
    User(Vec<Block>),
    Assistant(Answer),
    ToolResults(Vec<(ToolCall, String)>),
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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    /// Without the model's private reasoning.
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// The output limit ended the answer, not the model.
    pub cut_off: bool,
    pub usage: Usage,
    /// The provider's own blocks, signed reasoning included, which must go back unchanged.
    blocks: Vec<Value>,
    /// The endpoint and model that they are valid for.
    origin: String,
}
