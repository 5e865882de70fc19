//! OpenAI's Chat Completions, which most other servers speak too.

use deputy_core::report::Usage;
use deputy_core::settings::{ModelSpec, Provider};
use serde_json::{Value, json};

use crate::protocol::{
    Protocol, arguments_as_object, count, plain_calls, plain_messages, plain_tools, text_of,
    without_nulls,
};
use crate::{Answer, ModelError, Request};

pub(crate) struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn url(&self, spec: &ModelSpec) -> String {
        match (spec.provider, &spec.api_version) {
            (Provider::Azure, Some(version)) => format!(
                "{}/openai/deployments/{}/chat/completions?api-version={version}",
                azure_resource(spec),
                spec.model
            ),
            _ => format!("{}/chat/completions", api_root(spec)),
        }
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
            "prompt_cache_key": request.cache_key.as_ref().filter(|_| spec.provider != Provider::OpenaiCompatible),
            "tools": plain_tools(&request.tools),
            "messages": plain_messages(request, |call| arguments_as_object(call).to_string().into()),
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
            tool_calls: plain_calls(&choice["message"]),
            cut_off: finish_reason == "length",
            usage: Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_input_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                cache_write_tokens: count(&usage["prompt_tokens_details"]["cache_write_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
                ..Usage::default()
            },
            ..Answer::default()
        })
    }
}

/// Where the OpenAI-style paths begin.
pub(crate) fn api_root(spec: &ModelSpec) -> String {
    match spec.provider {
        Provider::Azure => format!("{}/openai/v1", azure_resource(spec)),
        _ => spec
            .base_url
            .trim_end_matches("/chat/completions")
            .to_owned(),
    }
}

fn azure_resource(spec: &ModelSpec) -> &str {
    spec.base_url
        .trim_end_matches("/v1")
        .trim_end_matches("/openai")
}
