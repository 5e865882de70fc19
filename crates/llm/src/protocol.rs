//! What differs between providers: the shape of a request and of its answer.

use deputy_core::settings::ModelSpec;
use serde_json::{Value, json};

use crate::{Answer, Block, Message, ModelError, Request, Tool, ToolCall};

pub(crate) trait Protocol: Send + Sync {
    fn url(&self, spec: &ModelSpec) -> String;

    fn body(&self, request: &Request, spec: &ModelSpec) -> Value;

    fn answer(&self, body: &Value) -> Result<Answer, ModelError>;

    fn origin(&self, spec: &ModelSpec) -> String {
        format!("{} {}", self.url(spec), spec.model)
    }

    /// An answer's own blocks, if this is where they came from.
    fn blocks_of<'a>(&self, answer: &'a Answer, spec: &ModelSpec) -> Option<&'a [Value]> {
        (answer.origin == self.origin(spec) && !answer.cut_off).then_some(&answer.blocks)
    }
}

pub(crate) fn joined(blocks: &[Block]) -> String {
    blocks
        .iter()
        .map(|block| block.text.as_str())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Messages with one string each, which every chat template understands.
pub(crate) fn plain_messages(request: &Request, arguments: fn(&ToolCall) -> Value) -> Vec<Value> {
    let mut messages = vec![json!({ "role": "system", "content": request.system })];
    for message in &request.messages {
        match message {
            Message::User(blocks) => {
                messages.push(json!({ "role": "user", "content": joined(blocks) }))
            }
            Message::Assistant(answer) => {
                let calls = answer.tool_calls.iter().map(|call| json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments(call) } }));
                messages.push(without_nulls(json!({ "role": "assistant", "content": answer.text, "tool_calls": unless_empty(calls) })));
            }
            Message::ToolResults(results) => messages.extend(results.iter().map(
                |(call, text)| json!({ "role": "tool", "tool_call_id": call.id, "content": text }),
            )),
        }
    }
    messages
}

pub(crate) fn plain_tools(tools: &[Tool]) -> Option<Vec<Value>> {
    unless_empty(tools.iter().map(|tool| json!({ "type": "function", "function": { "name": tool.name, "description": tool.description, "parameters": tool.parameters } })))
}

/// Some servers give a wrong finish reason with these, and some no id.
pub(crate) fn plain_calls(message: &Value) -> Vec<ToolCall> {
    let calls = message["tool_calls"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate();
    calls
        .map(|(index, call)| {
            tool_call(
                call["id"].as_str().unwrap_or(&format!("call{index:05}")),
                &call["function"]["name"],
                &call["function"]["arguments"],
            )
        })
        .collect()
}

pub(crate) fn tool_call(id: &str, name: &Value, arguments: &Value) -> ToolCall {
    ToolCall {
        id: id.to_owned(),
        name: name.as_str().unwrap_or("unnamed").to_owned(),
        arguments: arguments
            .as_str()
            .map_or_else(|| arguments.to_string(), str::to_owned),
    }
}

/// Servers refuse a history with broken arguments, even if their own model wrote them.
pub(crate) fn arguments_as_object(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments)
        .ok()
        .filter(Value::is_object)
        .unwrap_or_else(|| json!({}))
}

/// The text blocks of a message, or the message itself if it is one string.
pub(crate) fn text_of(content: &Value) -> String {
    let blocks = content
        .as_array()
        .into_iter()
        .flatten()
        .filter(|block| block["type"] == "text" || block["type"] == "output_text");
    content
        .as_str()
        .into_iter()
        .chain(blocks.filter_map(|block| block["text"].as_str()))
        .collect()
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(crate) fn unless_empty(items: impl Iterator<Item = Value>) -> Option<Vec<Value>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

/// Removes the keys that were left unset.
pub(crate) fn without_nulls(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    body
}
