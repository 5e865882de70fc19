//! Ollama's own API. Its OpenAI-style one cannot set the window, and drops what does not fit.

use deputy_core::report::Usage;
use deputy_core::settings::ModelSpec;
use serde_json::{Value, json};

use crate::protocol::{
    Protocol, arguments_as_object, count, plain_calls, plain_messages, plain_tools, text_of,
    without_nulls,
};
use crate::{Answer, ModelError, Request};

pub(crate) struct Ollama;

impl Protocol for Ollama {
    fn url(&self, spec: &ModelSpec) -> String {
        format!("{}/api/chat", spec.base_url.trim_end_matches("/v1"))
    }

    fn body(&self, request: &Request, spec: &ModelSpec) -> Value {
        without_nulls(json!({
            "model": spec.model,
            "stream": false,
            "think": spec.effort,
            "options": without_nulls(json!({
                "num_ctx": spec.context_window,
                "num_predict": spec.max_output_tokens,
                "temperature": spec.temperature,
            })),
            "tools": plain_tools(&request.tools),
            "messages": plain_messages(request, arguments_as_object),
        }))
    }

    fn answer(&self, body: &Value) -> Result<Answer, ModelError> {
        if !body["message"].is_object() {
            return Err(ModelError::Malformed("it has no message".to_owned()));
        }
        Ok(Answer {
            text: text_of(&body["message"]["content"]),
            cut_off: body["done"] != true || body["done_reason"] == "length",
            usage: Usage {
                input_tokens: count(&body["prompt_eval_count"]),
                output_tokens: count(&body["eval_count"]),
                ..Usage::default()
            },
            tool_calls: plain_calls(&body["message"]),
            ..Answer::default()
        })
    }
}
