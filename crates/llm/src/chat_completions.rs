//! OpenAI's Chat Completions, which most other servers speak too.

use deputy_core::report::Usage;
use deputy_core::settings::{ModelSpec, Provider};
use serde_json::{Value, json};

use crate::protocol::{Dispensable, Protocol, count, plain_messages, text_of, without_nulls};
use crate::{Answer, ModelError, Request};

pub(crate) struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn url(&self, spec: &ModelSpec) -> String {
        format!(
            "{}/chat/completions",
            spec.base_url.trim_end_matches("/chat/completions")
        )
    }

    fn body(&self, request: &Request, spec: &ModelSpec) -> Value {
        // Some compatible servers ignore the newer name without a word.
        let limit = if spec.provider == Provider::OpenaiCompatible {
            "max_tokens"
        } else {
            "max_completion_tokens"
        };
        without_nulls(json!({
            "model": spec.model,
            limit: spec.max_output_tokens,
            "temperature": spec.temperature,
            "reasoning_effort": spec.effort,
            "messages": plain_messages(request),
        }))
    }

    fn answer(&self, body: &Value) -> Result<Answer, ModelError> {
        let choice = &body["choices"][0];
        if !choice["message"].is_object() {
            return Err(ModelError::Malformed(
                body["error"]["message"]
                    .as_str()
                    .unwrap_or("it has no message")
                    .to_owned(),
            ));
        }
        let finish_reason = choice["finish_reason"].as_str().unwrap_or_default();
        if let Some(refusal) = choice["message"]["refusal"]
            .as_str()
            .filter(|refusal| !refusal.is_empty())
        {
            return Err(ModelError::Declined(refusal.to_owned()));
        }
        if finish_reason == "content_filter" {
            return Err(ModelError::Declined(
                "the provider's content filter stopped it".to_owned(),
            ));
        }
        let usage = &body["usage"];
        Ok(Answer {
            text: text_of(&choice["message"]["content"]),
            cut_off: finish_reason == "length",
            usage: Usage {
                calls: 1,
                input_tokens: count(&usage["prompt_tokens"]),
                cached_input_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                cache_write_tokens: count(&usage["prompt_tokens_details"]["cache_write_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
            },
        })
    }

    fn dispensable(&self) -> &'static [Dispensable] {
        const {
            &[
                Dispensable::plain("temperature"),
                Dispensable::plain("reasoning_effort"),
                Dispensable {
                    key: "max_tokens",
                    fallback: Some("max_completion_tokens"),
                },
                Dispensable {
                    key: "max_completion_tokens",
                    fallback: Some("max_tokens"),
                },
            ]
        }
    }
}
