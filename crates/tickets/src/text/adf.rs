//! The Atlassian Document Format of Jira Cloud.

use serde_json::Value;

use super::{Node, write};

/// The JSON parser has bounded the depth.
pub fn from_adf(document: &Value) -> String {
    write(&[node(document)])
}

fn content(value: &Value) -> impl Iterator<Item = &Value> {
    value["content"].as_array().into_iter().flatten()
}

fn node(value: &Value) -> Node {
    let children = || content(value).map(node).collect::<Vec<_>>();
    let attribute = |name: &str| value["attrs"][name].as_str().unwrap_or_default();
    match value["type"].as_str().unwrap_or_default() {
        "text" => value["marks"].as_array().into_iter().flatten().fold(
            Node::text(value["text"].as_str().unwrap_or_default()),
            |text, mark| match mark["type"].as_str() {
                Some("code") => Node::Marked("`", vec![text]),
                // A struck requirement is no requirement.
                Some("strike") => Node::Marked("~~", vec![text]),
                Some("link") => Node::link(
                    vec![text],
                    mark["attrs"]["href"].as_str().unwrap_or_default(),
                ),
                _ => text,
            },
        ),
        "hardBreak" => Node::text("\n"),
        "mention" | "status" => Node::text(attribute("text")),
        "emoji" => Node::text(
            value["attrs"]["text"]
                .as_str()
                .unwrap_or(attribute("shortName")),
        ),
        "date" => Node::Text(
            attribute("timestamp")
                .parse()
                .ok()
                .and_then(chrono::DateTime::from_timestamp_millis)
                .map(|time| time.date_naive().to_string())
                .unwrap_or_default(),
        ),
        "inlineCard" => Node::Text(format!(" {} ", attribute("url"))),
        "blockCard" | "embedCard" => Node::Block(vec![Node::text(attribute("url"))]),
        "heading" => Node::Heading(
            value["attrs"]["level"].as_u64().unwrap_or(1) as usize,
            children(),
        ),
        "blockquote" | "panel" => Node::Quote(children()),
        "bulletList" | "taskList" | "decisionList" => Node::List {
            is_numbered: false,
            items: children(),
        },
        "orderedList" => Node::List {
            is_numbered: true,
            items: children(),
        },
        "taskItem" => Node::task(attribute("state") == "DONE", children()),
        "table" => Node::Table(
            content(value)
                .map(|row| content(row).map(node).collect())
                .collect(),
        ),
        "codeBlock" => Node::Code {
            language: attribute("language").to_owned(),
            code: content(value)
                .filter_map(|text| text["text"].as_str())
                .collect(),
        },
        "expand" | "nestedExpand" => Node::Block(vec![
            Node::text(attribute("title")),
            Node::Block(children()),
        ]),
        _ => Node::Block(children()),
    }
}
