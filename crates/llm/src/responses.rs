//! OpenAI's Responses API, the only one in which its newer models reason and call tools at once.

use deputy_core::report::Usage;
use deputy_core::settings::ModelSpec;
use serde_json::{Value, json};

use crate::chat_completions::api_root;
use crate::protocol::{Protocol, count, text_of, tool_call, unless_empty, without_nulls};
use crate::{Answer, Message, ModelError, Request};

pub(crate) struct Responses;

impl Protocol for Responses {
    fn url(&self, spec: &ModelSpec) -> String {
        format!("{}/responses", api_root(spec))
    }

    fn body(&self, request: &Request, spec: &ModelSpec) -> Value {
        let mut input = Vec::new();
        for message in &request.messages {
            match message {
                Message::User(blocks) => {
                    let part = |block: &crate::Block| without_nulls(json!({ "type": "input_text", "text": format!("{}\n\n", block.text), "prompt_cache_breakpoint": block.shared.then(|| json!({ "mode": "explicit" })) }));
                    input.push(json!({ "role": "user", "content": blocks.iter().map(part).collect::<Vec<_>>() }));
                }
                Message::Assistant(answer) => match self.blocks_of(answer, spec) {
                    // Nothing is stored, so reasoning can go back only in its encrypted form.
                    Some(items) => input.extend(items.iter().filter(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string()).cloned()),
                    None => {
                        input.extend((!answer.text.is_empty()).then(|| json!({ "role": "assistant", "content": answer.text })));
                        input.extend(answer.tool_calls.iter().map(|call| json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments })));
                    }
                },
                Message::ToolResults(results) => input.extend(results.iter().map(|(call, text)| json!({ "type": "function_call_output", "call_id": call.id, "output": text }))),
            }
        }
        let tools = request.tools.iter().map(|tool| json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false }));
        without_nulls(json!({
            "model": spec.model,
            // Otherwise OpenAI keeps the code for a month.
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "max_output_tokens": spec.max_output_tokens,
            "temperature": spec.temperature,
            "reasoning": spec.effort.as_ref().map(|effort| json!({ "effort": effort })),
            "prompt_cache_key": request.cache_key,
            "tools": unless_empty(tools),
            "instructions": request.system,
            "input": input,
        }))
    }

    fn answer(&self, body: &Value) -> Result<Answer, ModelError> {
        let items = body["output"]
            .as_array()
            .filter(|_| body["status"] != "failed");
        let items = items.ok_or_else(|| {
            ModelError::Malformed(
                body["error"]["message"]
                    .as_str()
                    .unwrap_or("it has no output")
                    .to_owned(),
            )
        })?;
        let of_type = |kind: &'static str| items.iter().filter(move |item| item["type"] == kind);
        let refusal = of_type("message")
            .filter_map(|item| item["content"].as_array())
            .flatten()
            .find_map(|part| part["refusal"].as_str());
        if let Some(why) = refusal.or(body["incomplete_details"]["reason"]
            .as_str()
            .filter(|reason| *reason == "content_filter"))
        {
            return Err(ModelError::Declined(why.to_owned()));
        }
        let usage = &body["usage"];
        Ok(Answer {
            text: of_type("message")
                .map(|item| text_of(&item["content"]))
                .collect(),
            tool_calls: of_type("function_call")
                .map(|item| {
                    tool_call(
                        item["call_id"].as_str().unwrap_or_default(),
                        &item["name"],
                        &item["arguments"],
                    )
                })
                .collect(),
            cut_off: body["status"] == "incomplete",
            usage: Usage {
                input_tokens: count(&usage["input_tokens"]),
                cached_input_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
                cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
                output_tokens: count(&usage["output_tokens"]),
                ..Usage::default()
            },
            blocks: items.clone(),
            ..Answer::default()
        })
    }
}
