//! The prompt files. A variable that a file needs and does not get is an error.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, Value};

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../prompts/", $name)))),+] };
}

static PROMPTS: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut prompts = Environment::new();
    prompts.set_undefined_behavior(UndefinedBehavior::Strict);
    prompts.set_trim_blocks(true);
    prompts.add_filter("quoted", quoted);
    prompts.add_filter("inert", inert);
    for (name, text) in files!(
        "system.md",
        "pull.md",
        "opening.md",
        "docs.md",
        "plan.md",
        "earlier.md",
        "chat.md",
        "chat_system.md",
        "tickets.md",
        "requirements.md",
        "plain.md",
        "verify.md",
        "code.md",
        "task.md",
        "format.md",
        "reflect.md",
        "again.md",
        "merge.md",
        "summary.md",
        "port/opening.md",
        "port/notes.md",
        "port/map.md",
        "port/pairs.md",
        "port/locate.md",
        "port/plain.md"
    ) {
        prompts
            .add_template(name, text)
            .unwrap_or_else(|error| panic!("a built-in prompt is wrong: {error}"));
    }
    prompts
});

pub(crate) fn render(name: &str, variables: Value) -> String {
    finished(
        PROMPTS
            .get_template(name)
            .and_then(|prompt| prompt.render(variables)),
    )
}

/// For another crate's built-in prompt.
pub fn render_prompt(source: &str, variables: Value) -> String {
    finished(PROMPTS.render_str(source, variables))
}

fn finished(rendered: Result<String, minijinja::Error>) -> String {
    rendered
        .unwrap_or_else(|error| panic!("a built-in prompt is wrong: {error}"))
        .trim_end()
        .to_owned()
}

pub(crate) fn fixed(name: &str) -> String {
    render(name, Value::UNDEFINED)
}

/// Changes whenever a prompt does.
pub(crate) fn fingerprint() -> String {
    let mut prompts: Vec<_> = PROMPTS
        .templates()
        .map(|(_, prompt)| prompt.source().to_owned())
        .collect();
    prompts.sort();
    deputy_core::digest(&[&prompts.concat()])
}

/// Marks every line of a stranger's text, so that none can pass for a part of the prompt.
pub(crate) fn quoted(text: &str) -> String {
    text.replace("\r\n", "\n")
        .split(['\n', '\r', '\u{2028}', '\u{2029}'])
        .map(|line| format!("> {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Keeps text from ending the element that it stands in.
fn inert(text: &str) -> String {
    if text.contains(['<', '&']) {
        format!("<![CDATA[{}]]>", text.replace("]]>", "]]]]><![CDATA[>"))
    } else {
        text.to_owned()
    }
}
