//! Confluence's storage format: a fragment of XHTML with macros, which no strict parser takes.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{DEEPEST, Node, write};

#[derive(Default)]
struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    text: String,
    children: Vec<Element>,
}

pub fn from_storage(storage: &str) -> String {
    write(&[node(&parse(storage))])
}

/// A text is an element without a name.
fn parse(storage: &str) -> Element {
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let decoded = |bytes: &[u8]| html_escape::decode_html_entities(&lossy(bytes)).into_owned();
    let element = |start: &BytesStart<'_>| Element {
        name: lossy(start.name().as_ref()),
        attributes: start
            .html_attributes()
            .with_checks(false)
            .flatten()
            .map(|attribute| (lossy(attribute.key.as_ref()), decoded(&attribute.value)))
            .collect(),
        ..Element::default()
    };
    let text = |text: String| Element {
        text,
        ..Element::default()
    };
    let mut reader = Reader::from_str(storage);
    let config = reader.config_mut();
    (
        config.check_end_names,
        config.allow_unmatched_ends,
        config.allow_dangling_amp,
    ) = (false, true, true);

    let mut open = vec![Element {
        name: "div".to_owned(),
        ..Element::default()
    }];
    let close_to = |open: &mut Vec<Element>, depth: usize| {
        while open.len() > depth {
            let closed = open.pop();
            open.last_mut()
                .into_iter()
                .zip(closed)
                .for_each(|(parent, closed)| parent.children.push(closed));
        }
    };
    loop {
        let child = match reader.read_event() {
            Ok(Event::Start(start))
                if open.len() < DEEPEST
                    && !matches!(start.name().as_ref(), b"br" | b"hr" | b"img" | b"col") =>
            {
                open.push(element(&start));
                continue;
            }
            Ok(Event::Start(start) | Event::Empty(start)) => element(&start),
            Ok(Event::End(end)) => {
                let depth = open
                    .iter()
                    .rposition(|element| element.name.as_bytes() == end.name().as_ref());
                let depth = depth.filter(|depth| *depth > 0).unwrap_or(open.len());
                close_to(&mut open, depth);
                continue;
            }
            Ok(Event::Text(words)) => text(lossy(&words)),
            Ok(Event::CData(words)) => text(lossy(&words)),
            Ok(Event::GeneralRef(name)) => text(decoded(format!("&{};", lossy(&name)).as_bytes())),
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => continue,
        };
        open.last_mut()
            .into_iter()
            .zip([child])
            .for_each(|(parent, child)| parent.children.push(child));
    }
    close_to(&mut open, 1);
    open.pop().unwrap_or_default()
}

impl Element {
    fn attribute(&self, name: &str) -> &str {
        self.attributes
            .iter()
            .find(|(key, _)| key == name)
            .map_or("", |(_, value)| value)
    }

    fn named(&self, names: &'static [&str]) -> impl Iterator<Item = &Self> {
        self.children
            .iter()
            .filter(|child| names.contains(&child.name.as_str()))
    }

    fn raw(&self) -> String {
        self.children
            .iter()
            .fold(self.text.clone(), |text, child| text + &child.raw())
    }

    fn parameter(&self, name: &str) -> String {
        self.named(&["ac:parameter"])
            .filter(|parameter| parameter.attribute("ac:name") == name)
            .map(Self::raw)
            .collect()
    }
}

fn node(element: &Element) -> Node {
    let children = || element.children.iter().map(node).collect::<Vec<_>>();
    let named = |names: &'static [&str]| element.named(names).map(node).collect::<Vec<_>>();
    match element.name.as_str() {
        "" => Node::Text(one_space(&element.text)),
        "br" => Node::text("\n"),
        "p" | "div" | "hr" | "li" | "td" | "th" | "ac:layout-cell" | "ac:rich-text-body" => {
            Node::Block(children())
        }
        name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
            Node::Heading(name[1..].parse().unwrap_or(1), children())
        }
        "blockquote" => Node::Quote(children()),
        "code" => Node::Marked("`", children()),
        "s" | "del" => Node::Marked("~~", children()),
        "span" if element.attribute("style").contains("line-through") => {
            Node::Marked("~~", children())
        }
        "pre" => Node::Code {
            language: String::new(),
            code: element.raw(),
        },
        name @ ("ul" | "ol" | "ac:task-list") => Node::List {
            is_numbered: name == "ol",
            items: named(&["li", "ac:task", "ul", "ol", "ac:task-list"]),
        },
        "ac:task" => Node::task(
            element
                .named(&["ac:task-status"])
                .any(|status| status.raw() == "complete"),
            named(&["ac:task-body"]),
        ),
        "table" => {
            let rows = std::iter::once(element)
                .chain(element.named(&["thead", "tbody", "tfoot"]))
                .flat_map(|part| part.named(&["tr"]));
            Node::Table(
                rows.map(|row| row.named(&["td", "th"]).map(node).collect())
                    .collect(),
            )
        }
        "a" if !element.attribute("href").is_empty() => {
            Node::link(children(), element.attribute("href"))
        }
        "time" => Node::text(element.attribute("datetime")),
        "ac:link" => {
            let label = named(&["ac:link-body", "ac:plain-text-link-body"]);
            match element.named(&["ri:url"]).next() {
                Some(target) => Node::link(label, target.attribute("ri:value")),
                None if label.is_empty() => Node::Inline(children()),
                None => Node::Inline(label),
            }
        }
        "ri:page" | "ri:blog-post" => Node::text(element.attribute("ri:content-title")),
        "ri:attachment" => Node::text(element.attribute("ri:filename")),
        "ri:user" => Node::text("@someone"),
        "ac:structured-macro" | "ac:macro" => match (
            element.attribute("ac:name"),
            element.named(&["ac:plain-text-body"]).next(),
        ) {
            (_, Some(body)) => Node::Code {
                language: element.parameter("language"),
                code: body.raw(),
            },
            ("jira", _) => Node::Text(element.parameter("key")),
            ("info" | "note" | "tip" | "warning" | "panel", _) => Node::Quote(vec![
                Node::Text(element.parameter("title")),
                Node::Inline(children()),
            ]),
            _ => Node::Inline(vec![
                Node::Text(element.parameter("title")),
                Node::Inline(children()),
            ]),
        },
        "ac:parameter" | "ac:placeholder" | "ac:image" | "ac:adf-attribute" | "ac:adf-fallback"
        | "style" | "script" => Node::text(""),
        _ => Node::Inline(children()),
    }
}

fn one_space(text: &str) -> String {
    let mut letters: Vec<char> = text
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .collect();
    letters.dedup_by(|a, b| *a == ' ' && *b == ' ');
    letters.into_iter().collect()
}
