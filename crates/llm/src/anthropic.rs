//! Anthropic's Messages API.

use deputy_core::report::Usage;
use deputy_core::settings::ModelSpec;
use deputy_http::RequestBuilder;
use serde_json::{Value, json};

use crate::protocol::{Dispensable, Protocol, count, text_of, without_nulls};
use crate::{Answer, Block, Message, ModelError, Request};

/// Gateways and older models take this version too.
const VERSION: &str = "2023-06-01";

pub(crate) struct Anthropic;

impl Protocol for Anthropic {
    fn url(&self, spec: &ModelSpec) -> String {
        format!("{}/v1/messages", spec.base_url.trim_end_matches("/v1"))
    }

    fn authorize(&self, request: RequestBuilder, spec: &ModelSpec) -> RequestBuilder {
        let request = request.header("anthropic-version", VERSION);
        match &spec.api_key {
            Some(key) => request.header("x-api-key", key.expose()),
            None => request,
        }
    }

    fn body(&self, request: &Request, spec: &ModelSpec) -> Value {
        without_nulls(json!({
            "model": spec.model,
            "max_tokens": spec.max_output_tokens,
            "temperature": spec.temperature,
            "output_config": spec.effort.as_ref().map(|effort| json!({ "effort": effort })),
            "system": request.system,
            "messages": request.messages.iter().map(message).collect::<Vec<_>>(),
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
        Ok(Answer {
            text: text_of(&body["content"]),
            // The list of reasons grows, and an unknown one must not pass for a whole answer.
            cut_off: !matches!(stop_reason, "end_turn" | "stop_sequence" | "tool_use"),
            usage: Usage {
                calls: 1,
                input_tokens: count(&usage["input_tokens"]) + cached + written,
                cached_input_tokens: cached,
                cache_write_tokens: written,
                output_tokens: count(&usage["output_tokens"]),
            },
        })
    }

    fn dispensable(&self) -> &'static [Dispensable] {
        const {
            &[
                Dispensable::plain("temperature"),
                Dispensable::plain("output_config"),
            ]
        }
    }
}

fn message(message: &Message) -> Value {
    let block = |block: &Block| {
        without_nulls(
            json!({ "type": "text", "text": block.text, "cache_control": block.shared.then(|| json!({ "type": "ephemeral" })) }),
        )
    };
    match message {
        Message::User(blocks) => {
            json!({ "role": "user", "content": blocks.iter().map(block).collect::<Vec<_>>() })
        }
        Message::Assistant(answer) => json!({ "role": "assistant", "content": answer.text }),
    }
}
