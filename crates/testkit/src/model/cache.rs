//! Prompt caching as the providers do it: by exact prefix, and only once an answer has started.

use serde_json::Value;

use super::{items, texts};

const SHORTEST_CACHED_TOKENS: usize = 1024;

/// A request in the order that caches read it: tools, system, messages.
pub(super) struct Input {
    model: String,
    text: String,
    /// Where Anthropic's cache marks stand. `None` where any prefix is cached.
    marks: Option<Vec<usize>>,
}

impl Input {
    pub fn new(path: &str, body: &Value) -> Self {
        let mut text: String = items(&body["tools"]).map(Value::to_string).collect();
        text.extend(
            [&body["system"], &body["instructions"]]
                .into_iter()
                .flat_map(texts),
        );
        let mut marks = Vec::new();
        for message in items(&body["messages"]).chain(items(&body["input"])) {
            for block in items(&message["content"])
                .chain((!message["content"].is_array()).then_some(message))
            {
                text.extend(texts(block));
                marks.extend(block.get("cache_control").map(|_| text.len()));
            }
        }
        Self {
            model: body["model"].to_string(),
            text,
            marks: (path == "/v1/messages").then_some(marks),
        }
    }

    pub fn tokens(&self) -> usize {
        self.text.len() / 4
    }
}

#[derive(Default)]
pub(super) struct PromptCache(Vec<Input>);

impl PromptCache {
    pub fn read(&self, input: &Input) -> usize {
        let cached = self
            .0
            .iter()
            .filter(|earlier| earlier.model == input.model)
            .filter_map(|earlier| {
                let common = earlier
                    .text
                    .bytes()
                    .zip(input.text.bytes())
                    .take_while(|(a, b)| a == b)
                    .count();
                let Some((written, asked)) = earlier.marks.as_ref().zip(input.marks.as_ref())
                else {
                    return Some(common);
                };
                written
                    .iter()
                    .copied()
                    .filter(|mark| *mark <= common && asked.iter().any(|own| own >= mark))
                    .max()
            });
        cached
            .map(|bytes| bytes / 4)
            .filter(|tokens| *tokens >= SHORTEST_CACHED_TOKENS)
            .max()
            .unwrap_or(0)
    }

    pub fn write(&mut self, input: Input) {
        const ENTRIES: usize = 48;
        if self.0.len() == ENTRIES {
            self.0.remove(0);
        }
        self.0.push(input);
    }
}
