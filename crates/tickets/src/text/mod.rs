//! Atlassian's three formats as Markdown. Two are trees, and share one writer.

mod adf;
mod storage;
#[cfg(test)]
mod tests;
mod wiki;

pub use adf::from_adf;
pub use storage::from_storage;
pub use wiki::from_wiki;

/// What is nested deeper keeps its words and loses its form.
const DEEPEST: usize = 48;

enum Node {
    Text(String),
    Inline(Vec<Node>),
    /// With this mark before and after.
    Marked(&'static str, Vec<Node>),
    Block(Vec<Node>),
    Heading(usize, Vec<Node>),
    Quote(Vec<Node>),
    List {
        is_numbered: bool,
        items: Vec<Node>,
    },
    /// Rows of cells.
    Table(Vec<Vec<Node>>),
    Code {
        language: String,
        code: String,
    },
}

impl Node {
    fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    fn link(label: Vec<Self>, url: &str) -> Self {
        let label = write(&label);
        Self::Text(if label.is_empty() || label == url {
            url.to_owned()
        } else {
            format!("{label} ({url})")
        })
    }

    fn task(is_done: bool, body: Vec<Self>) -> Self {
        Self::Text(format!(
            "[{}] {}",
            if is_done { 'x' } else { ' ' },
            write(&body)
        ))
    }
}

fn write(nodes: &[Node]) -> String {
    let mut text = String::new();
    nodes.iter().for_each(|node| push(&mut text, node));
    text.trim().to_owned()
}

fn push(text: &mut String, node: &Node) {
    let block = match node {
        Node::Text(words) => {
            let starts_line = text.is_empty() || text.ends_with(['\n', ' ']);
            return text.push_str(if starts_line {
                words.trim_start_matches(' ')
            } else {
                words
            });
        }
        Node::Inline(children) => return children.iter().for_each(|child| push(text, child)),
        Node::Marked(mark, children) => return text.extend([*mark, &write(children), *mark]),
        Node::Block(children) => write(children),
        Node::Heading(level, children) => {
            format!("{} {}", "#".repeat((*level).clamp(1, 6)), write(children))
        }
        Node::Quote(children) => write(children)
            .lines()
            .map(|line| format!("> {line}").trim_end().to_owned() + "\n")
            .collect(),
        Node::List { is_numbered, items } => (1..)
            .zip(items)
            .map(|(number, item)| {
                let bullet = if *is_numbered {
                    format!("{number}. ")
                } else {
                    "- ".to_owned()
                };
                let body = write(std::slice::from_ref(item));
                format!(
                    "{bullet}{}\n",
                    body.lines()
                        .filter(|line| !line.is_empty())
                        .collect::<Vec<_>>()
                        .join(&format!("\n{}", " ".repeat(bullet.len())))
                )
            })
            .collect(),
        Node::Table(rows) => table(rows.iter().map(|row| {
            row.iter()
                .map(|cell| write(std::slice::from_ref(cell)))
                .collect()
        })),
        Node::Code { language, code } => fenced(language, code),
    };
    if !block.trim().is_empty() {
        text.truncate(text.trim_end().len());
        text.extend(["\n\n", block.trim_end(), "\n\n"]);
    }
}

fn table(rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut text = String::new();
    for (at, row) in rows.enumerate() {
        // Not a backslash: in tables within tables, those would double at each level.
        let cells: Vec<String> = row
            .iter()
            .map(|cell| {
                cell.split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
                    .replace('|', "¦")
            })
            .collect();
        text += &format!("| {} |\n", cells.join(" | "));
        if at == 0 {
            text += &format!("|{}\n", "---|".repeat(cells.len()));
        }
    }
    text
}

fn fenced(language: &str, code: &str) -> String {
    let fence = "`".repeat(
        code.split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!(
        "{fence}{language}\n{}\n{fence}",
        code.trim_matches(['\n', '\r'])
    )
}
