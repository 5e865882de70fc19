//! How a tool is defined and called.

use deputy_llm::Tool;
use futures::future::BoxFuture;
use serde_json::{Map, Value, json};

/// A name, what it does, and its parameters with their types. The first parameter is required.
pub(super) type Definition = (
    &'static str,
    &'static str,
    &'static [(&'static str, &'static str)],
);

/// Tools that another crate adds to a conversation. An error is explained to the model.
pub trait OwnTools: Sync {
    fn offered(&self) -> Vec<Tool>;

    fn run<'a>(
        &'a self,
        name: &'a str,
        arguments: Arguments,
    ) -> BoxFuture<'a, Result<String, String>>;
}

pub fn define_tool((name, description, parameters): Definition) -> Tool {
    let properties: Map<String, Value> = parameters
        .iter()
        .map(|(name, kind)| ((*name).to_owned(), json!({ "type": kind })))
        .collect();
    Tool {
        name,
        description,
        parameters: json!({ "type": "object", "properties": properties, "required": [parameters[0].0] }),
    }
}

/// Small models quote their numbers and flags.
pub struct Arguments(Value);

impl Arguments {
    pub(super) fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json)
            .map(Self)
            .map_err(|error| format!("the arguments are not valid JSON: {error}"))
    }

    pub fn text(&self, name: &str) -> Result<&str, String> {
        self.0[name]
            .as_str()
            .ok_or_else(|| format!("`{name}` is missing; give it as a string."))
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.0[name]
            .as_u64()
            .or_else(|| self.0[name].as_str()?.parse().ok())
            .map(|number| number.min(u64::from(u32::MAX / 2)) as u32)
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.0[name] == true || self.0[name] == "true"
    }
}
