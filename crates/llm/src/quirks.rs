//! What a model refuses, learned from its server's own complaints: no list of model names stays true.

use deputy_core::settings::Api;
use serde_json::Value;

use crate::ModelError;

/// A request can do without these. Those with longer names come first, since names hold each other.
const DISPENSABLE: [&str; 10] = [
    "temperature",
    "prompt_cache_key",
    "reasoning_effort",
    "output_config",
    "include",
    "reasoning",
    "think",
    "max_tokens",
    "max_completion_tokens",
    "tools",
];
const SAME_THING: [(&str, &str); 2] = [
    ("max_tokens", "max_completion_tokens"),
    ("max_completion_tokens", "max_tokens"),
];
const BREAKPOINT: &str = "prompt_cache_breakpoint";

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Quirks {
    refused: Vec<&'static str>,
    /// Tools work only with reasoning switched off.
    needs_no_effort: bool,
    /// The endpoint has no Responses API.
    pub only_chat: bool,
}

impl Quirks {
    pub fn refuses_tools(&self) -> bool {
        self.refused.contains(&"tools")
    }

    pub fn apply(&self, body: &mut Value) {
        if self.refused.contains(&BREAKPOINT) {
            let messages = body
                .get_mut("input")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten();
            let parts = messages
                .filter_map(|message| message.get_mut("content")?.as_array_mut())
                .flatten();
            parts
                .filter_map(Value::as_object_mut)
                .for_each(|part| drop(part.shift_remove(BREAKPOINT)));
        }
        let fields = body.as_object_mut().expect("a request body is an object");
        if self.needs_no_effort {
            fields.insert("reasoning_effort".to_owned(), "none".into());
        }
        for key in &self.refused {
            let other_name = SAME_THING
                .iter()
                .find(|(name, other)| name == key && !self.refused.contains(other));
            if let (Some(value), Some((_, other))) = (fields.shift_remove(*key), other_name) {
                fields.insert((*other).to_owned(), value);
            }
        }
    }

    /// Takes in what an error says about the request that was sent.
    pub fn learn(&mut self, error: &ModelError, sent: &Value, api: Option<Api>) {
        let ModelError::Refused {
            status, complaint, ..
        } = error
        else {
            return;
        };
        let complaint = complaint.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|words| complaint.contains(words));
        let about_tools = sent.get("tools").is_some() && says(&["tool", "function"]);
        match status.as_u16() {
            404 | 405 if sent.get("input").is_some() && api.is_none() && !says(&["model"]) => {
                self.only_chat = true
            }
            // A prompt that is too long is often explained in terms of the output limit.
            400 | 422 if says(&["context length", "context window"]) => {}
            400 | 422
                if says(&[BREAKPOINT])
                    && sent.to_string().contains(&format!("\"{BREAKPOINT}\":")) =>
            {
                self.refuse(BREAKPOINT)
            }
            400 | 422
                if about_tools
                    && says(&["reasoning_effort"])
                    && sent["reasoning_effort"] != "none"
                    && !self.refused.contains(&"reasoning_effort") =>
            {
                self.needs_no_effort = true
            }
            400 | 404 | 422 | 500
                if about_tools
                    && says(&[
                        "support",
                        "requires",
                        "not allowed",
                        "not permitted",
                        "unrecognized",
                    ]) =>
            {
                self.refuse("tools")
            }
            400 | 422 => {
                let is_named = |key: &&str| {
                    let inner_keys = sent[key]
                        .as_object()
                        .into_iter()
                        .flat_map(|inner| inner.keys());
                    sent.get(key).is_some()
                        && inner_keys
                            .map(String::as_str)
                            .chain([*key])
                            .any(|key| complaint.contains(key))
                };
                DISPENSABLE
                    .into_iter()
                    .find(is_named)
                    .into_iter()
                    .for_each(|key| self.refuse(key));
            }
            _ => {}
        }
    }

    fn refuse(&mut self, key: &'static str) {
        if !self.refused.contains(&key) {
            tracing::info!(
                parameter = key,
                "the model refuses a parameter; going on without it"
            );
            self.refused.push(key);
        }
    }
}
