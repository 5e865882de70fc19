//! Edits are before-and-after blocks, because models miscount lines.

mod document;
mod matching;
mod parse;
#[cfg(test)]
mod tests;

use deputy_core::secrets::MASK_PREFIX;
use document::{Document, Line};
pub(crate) use parse::parse;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Edit {
    pub path: String,
    /// Empty to create the file.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl Edit {
    /// Every byte outside the changed lines stays. The error is for the model.
    pub fn apply(&self, file: Option<&[u8]>) -> Result<Vec<u8>, String> {
        let mut document =
            Document::read(file.unwrap_or_default()).ok_or("it is not a text file")?;
        let shown = document.shown();
        let found = match (file, self.before.iter().all(|line| line.trim().is_empty())) {
            (None, false) => {
                return Err(
                    "there is no such file. To create it, leave the SEARCH part empty".to_owned(),
                );
            }
            (_, true) if shown.iter().any(|line| !line.trim().is_empty()) => {
                return Err(
                    "the SEARCH part is empty, but the file exists. Quote the lines to replace"
                        .to_owned(),
                );
            }
            (_, true) => matching::Found {
                range: 0..shown.len(),
                lines: self.after.iter().cloned().map(Line::New).collect(),
            },
            (_, false) => matching::find(&shown, &self.before, &self.after)?,
        };
        if found
            .lines
            .iter()
            .any(|line| matches!(line, Line::New(text) if text.contains(MASK_PREFIX)))
        {
            return Err("it changes a line with a masked secret. Leave that line as it is, or remove it whole".to_owned());
        }
        document.replace(found.range, found.lines)?;
        Ok(document.into_bytes())
    }
}
