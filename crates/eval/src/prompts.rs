//! The prompt files.

use minijinja::{Environment, UndefinedBehavior, Value};

pub(crate) const SYSTEM: &str = include_str!("../prompts/system.md");
pub(crate) const JUDGE: &str = include_str!("../prompts/judge.md");
pub(crate) const SCREEN: &str = include_str!("../prompts/screen.md");

pub(crate) fn render(prompt: &str, variables: Value) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.add_filter("quoted", |text: &str| {
        text.lines()
            .map(|line| format!("> {line}"))
            .collect::<Vec<_>>()
            .join("\n")
    });
    environment
        .render_str(prompt, variables)
        .unwrap_or_else(|error| panic!("a built-in prompt is wrong: {error}"))
}
