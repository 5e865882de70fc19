//! What differs between providers: the shape of a request and of its answer.

use deputy_core::settings::{ModelSpec, Provider};
use deputy_http::RequestBuilder;
use serde_json::Value;

use crate::anthropic::Anthropic;
use crate::chat_completions::ChatCompletions;
use crate::ollama::Ollama;
use crate::{Answer, Block, Message, ModelError, Request};

pub(crate) trait Protocol: Send + Sync {
    fn url(&self, spec: &ModelSpec) -> String;

    fn authorize(&self, request: RequestBuilder, spec: &ModelSpec) -> RequestBuilder {
        match &spec.api_key {
            Some(key) => request.bearer_auth(key.expose()),
            None => request,
        }
    }

    fn body(&self, request: &Request, spec: &ModelSpec) -> Value;

    fn answer(&self, body: &Value) -> Result<Answer, ModelError>;

    /// The parameters that a request can do without, should the model refuse them.
    fn dispensable(&self) -> &'static [Dispensable];
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Dispensable {
    pub key: &'static str,
    /// The same thing by another name.
    pub fallback: Option<&'static str>,
}

impl Dispensable {
    pub const fn plain(key: &'static str) -> Self {
        Self {
            key,
            fallback: None,
        }
    }
}

pub(crate) fn of(provider: Provider) -> &'static dyn Protocol {
    match provider {
        Provider::Anthropic => &Anthropic,
        Provider::Openai | Provider::OpenaiCompatible => &ChatCompletions,
        Provider::Ollama => &Ollama,
    }
}

/// Messages with one string each, which every chat template understands.
pub(crate) fn plain_messages(request: &Request) -> Vec<Value> {
    let join = |blocks: &[Block]| {
        blocks
            .iter()
            .map(|block| block.text.as_str())
            .collect::<Vec<_>>()
            .join("\n\n")
    };
    let turns = request.messages.iter().map(|message| match message {
        Message::User(blocks) => ("user", join(blocks)),
        Message::Assistant(answer) => ("assistant", answer.text.clone()),
    });
    let turns = std::iter::once(("system", request.system.clone())).chain(turns);
    turns
        .map(|(role, content)| serde_json::json!({ "role": role, "content": content }))
        .collect()
}

/// The text blocks of a message, or the message itself if it is one string.
pub(crate) fn text_of(content: &Value) -> String {
    let blocks = content
        .as_array()
        .into_iter()
        .flatten()
        .filter(|block| block["type"] == "text");
    content
        .as_str()
        .into_iter()
        .chain(blocks.filter_map(|block| block["text"].as_str()))
        .collect()
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Removes the keys that were left unset.
pub(crate) fn without_nulls(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    body
}
