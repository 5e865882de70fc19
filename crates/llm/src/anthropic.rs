//! Anthropic's Messages API.

use deputy_core::report::Usage;
use deputy_core::settings::ModelSpec;
use serde_json::{Value, json};

use crate::protocol::{
    Protocol, arguments_as_object, count, text_of, tool_call, unless_empty, without_nulls,
};
use crate::{Answer, Message, ModelError, Request};

pub(crate) struct Anthropic;

impl Protocol for Anthropic {
    fn url(&self, spec: &ModelSpec) -> String {
        format!("{}/v1/messages", spec.base_url.trim_end_matches("/v1"))
    }

    fn body(&self, request: &Request, spec: &ModelSpec) -> Value {
        without_nulls(json!({
            "model": spec.model,
            "max_tokens": spec.max_output_tokens,
            "temperature": spec.temperature,
            "output_config": spec.effort.as_ref().map(|effort| json!({ "effort": effort })),
            "tools": unless_empty(request.tools.iter().map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }))),
            "system": request.system,
            "messages": self.messages(request, spec),
        }))
    }

    fn answer(&self, body: &Value) -> Result<Answer, ModelError> {
        let stop_reason = body["stop_reason"]
            .as_str()
            .ok_or_else(|| ModelError::Malformed("it has no stop reason".to_owned()))?;
        match stop_reason {
            "refusal" => return Err(ModelError::Declined(stop_reason.to_owned())),
            "schema_enforcement_failed" => {
                return Err(ModelError::Malformed(stop_reason.to_owned()));
            }
            _ => {}
        }
        let usage = &body["usage"];
        let (cached, written) = (
            count(&usage["cache_read_input_tokens"]),
            count(&usage["cache_creation_input_tokens"]),
        );
        let blocks = body["content"].as_array().cloned().unwrap_or_default();
        Ok(Answer {
            tool_calls: blocks
                .iter()
                .filter(|block| block["type"] == "tool_use")
                .map(|block| {
                    tool_call(
                        block["id"].as_str().unwrap_or_default(),
                        &block["name"],
                        &block["input"],
                    )
                })
                .collect(),
            blocks,
            origin: String::new(),
            text: text_of(&body["content"]),
            // The list of reasons grows, and an unknown one must not pass for a whole answer.
            cut_off: !matches!(stop_reason, "end_turn" | "stop_sequence" | "tool_use"),
            usage: Usage {
                input_tokens: count(&usage["input_tokens"]) + cached + written,
                cached_input_tokens: cached,
                cache_write_tokens: written,
                output_tokens: count(&usage["output_tokens"]),
                ..Usage::default()
            },
        })
    }
}

impl Anthropic {
    fn messages(&self, request: &Request, spec: &ModelSpec) -> Vec<Value> {
        let mark = |wanted: bool| wanted.then(|| json!({ "type": "ephemeral" }));
        let text = |text: &str, shared: bool| {
            without_nulls(json!({ "type": "text", "text": text, "cache_control": mark(shared) }))
        };
        let last_results = request
            .messages
            .iter()
            .rposition(|message| matches!(message, Message::ToolResults(_)));
        let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
        for (index, message) in request.messages.iter().enumerate() {
            let (role, blocks) = match message {
                Message::User(blocks) => ("user", blocks.iter().map(|block| text(&block.text, block.shared)).collect()),
                Message::Assistant(answer) => ("assistant", self.blocks_of(answer, spec).map(<[Value]>::to_vec).unwrap_or_else(|| {
                    let calls = answer.tool_calls.iter().map(|call| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": arguments_as_object(call) }));
                    (!answer.text.is_empty()).then(|| text(&answer.text, false)).into_iter().chain(calls).collect()
                })),
                // One mark moves along with the tool results, so that each turn pays only for what is new.
                Message::ToolResults(results) => ("user", results.iter().enumerate().map(|(at, (call, result))| {
                    without_nulls(json!({ "type": "tool_result", "tool_use_id": call.id, "content": result, "cache_control": mark(last_results == Some(index) && at + 1 == results.len()) }))
                }).collect()),
            };
            match turns.last_mut() {
                Some((last_role, earlier)) if *last_role == role => earlier.extend(blocks),
                _ => turns.push((role, blocks)),
            }
        }
        turns
            .into_iter()
            .map(|(role, content)| json!({ "role": role, "content": content }))
            .collect()
    }
}
