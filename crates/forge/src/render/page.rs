//! Keeps a comment within a forge's limit.

use super::filter::prose;

/// A comment built of whole blocks, so that a cut never falls inside one.
pub(super) struct Page {
    text: String,
    room: usize,
    is_cut: bool,
}

impl Page {
    /// For the marker, and the note about a cut.
    const RESERVED: usize = 1000;

    pub fn new(limit: usize) -> Self {
        Self {
            text: String::new(),
            room: limit - Self::RESERVED,
            is_cut: false,
        }
    }

    pub fn add(&mut self, block: String) {
        self.push("\n\n", &block);
    }

    /// Takes at most a third of the page, which leaves room for what must be accounted for.
    pub fn add_prose(&mut self, text: &str) {
        let mut text = text;
        while prose(text).len() > self.room / 3 {
            let shorter = &text[..text.floor_char_boundary(text.len().min(self.room / 3) * 9 / 10)];
            let clean_end = ["\n", ". ", " "]
                .iter()
                .find_map(|end| shorter.rfind(end).filter(|at| *at > shorter.len() / 2));
            text = clean_end.map_or(shorter, |end| &shorter[..=end]);
            self.is_cut = true;
        }
        self.add(prose(text));
    }

    pub fn add_list(&mut self, heading: &str, items: impl Iterator<Item = String>) {
        for (index, item) in items.enumerate() {
            if index == 0 {
                self.add(format!("{heading}\n\n{item}").trim_start().to_owned());
            } else {
                self.push("\n", &item);
            }
        }
    }

    fn push(&mut self, separator: &str, block: &str) {
        if self.text.len() + separator.len() + block.len() > self.room {
            self.is_cut = true;
        } else if !block.is_empty() {
            self.text.extend([separator, block]);
        }
    }

    pub fn finish(self, whole: Option<&str>, marker: &str) -> String {
        let note = match (self.is_cut, whole) {
            (false, _) => String::new(),
            (true, Some(url)) => {
                format!("\n\n_This summary was cut to fit._ [Read the rest]({url}).")
            }
            (true, None) => "\n\n_This summary was cut to fit._".to_owned(),
        };
        format!("{}{note}\n\n{marker}", self.text.trim_start())
            .trim_end()
            .to_owned()
    }
}
