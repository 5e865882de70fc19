//! File contents as numbered lines, whatever their encoding.

use std::borrow::Cow;

use crate::secrets::{self, SecretHit};

/// Decoded text with its secrets masked. Lines are numbered from 1, as git counts them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Text {
    content: String,
    line_starts: Vec<usize>,
    secrets: Vec<SecretHit>,
}

impl Text {
    pub fn new(content: &str) -> Self {
        let (masked, secrets) = secrets::scan(content);
        let content = masked.into_owned();
        let after_breaks = content.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0)
            .chain(after_breaks)
            .filter(|&start| start < content.len())
            .collect();
        Self {
            content,
            line_starts,
            secrets,
        }
    }

    /// Returns `None` for binary data.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        decode(bytes).map(|content| Self::new(&content))
    }

    pub fn as_str(&self) -> &str {
        &self.content
    }

    pub fn line_count(&self) -> u32 {
        self.line_starts.len() as u32
    }

    /// One line, without its line end.
    pub fn line(&self, number: u32) -> Option<&str> {
        let index = (number as usize).checked_sub(1)?;
        let start = *self.line_starts.get(index)?;
        let end = self
            .line_starts
            .get(index + 1)
            .copied()
            .unwrap_or(self.content.len());
        let line = &self.content[start..end];
        let line = line.strip_suffix('\n').unwrap_or(line);
        Some(line.strip_suffix('\r').unwrap_or(line))
    }

    /// The lines from `first` to `last` that exist, with their numbers.
    pub fn lines(&self, first: u32, last: u32) -> impl Iterator<Item = (u32, &str)> {
        (first..=last.min(self.line_count()))
            .filter_map(|number| Some((number, self.line(number)?)))
    }

    /// The secrets that were masked.
    pub fn secrets(&self) -> &[SecretHit] {
        &self.secrets
    }
}

/// Reads UTF-8, UTF-16 and, failing those, Latin-1. Returns `None` for binary data.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, mark_length) = encoding_of(bytes);
    let body = &bytes[mark_length..];
    let text = match encoding.decode_without_bom_handling_and_without_replacement(body) {
        Some(text) => text,
        None if encoding == encoding_rs::UTF_8 => decode_mixed(body),
        None => return None,
    };
    // Git's own test for binary data looks this far.
    let opening = &text.as_bytes()[..text.len().min(8000)];
    (!opening.contains(&0)).then_some(text)
}

/// UTF-8 or UTF-16, and the length of the byte order mark.
pub fn encoding_of(bytes: &[u8]) -> (&'static encoding_rs::Encoding, usize) {
    encoding_rs::Encoding::for_bom(bytes)
        .unwrap_or_else(|| (unmarked_utf16(bytes).unwrap_or(encoding_rs::UTF_8), 0))
}

/// Keeps what is valid UTF-8, since one stray byte should not garble a whole file.
fn decode_mixed(bytes: &[u8]) -> Cow<'static, str> {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(
            &encoding_rs::WINDOWS_1252
                .decode_without_bom_handling(chunk.invalid())
                .0,
        );
    }
    Cow::Owned(text)
}

/// Source code is mostly ASCII, so in UTF-16 nearly every second byte is zero.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let units = &bytes.as_chunks::<2>().0[..(bytes.len() / 2).min(200)];
    let mostly_ascii = |low: usize| {
        let is_ascii = |unit: &&[u8; 2]| {
            unit[1 - low] == 0 && (unit[low].is_ascii_graphic() || unit[low].is_ascii_whitespace())
        };
        units.len() >= 4 && units.iter().filter(is_ascii).count() * 10 >= units.len() * 9
    };
    if mostly_ascii(0) {
        Some(encoding_rs::UTF_16LE)
    } else {
        mostly_ascii(1).then_some(encoding_rs::UTF_16BE)
    }
}

/// Budgets must hold for any model, so they count characters instead of one vendor's tokens.
pub const BYTES_PER_TOKEN: usize = 4;

pub fn estimate_tokens(text: &str) -> usize {
    text.len().div_ceil(BYTES_PER_TOKEN)
}

/// Cuts text to at most `max_bytes`, and marks the cut.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let end = text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()));
    Cow::Owned(format!("{}…", &text[..end]))
}

/// "1 file", "2 files".
pub fn count_of(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The candidate that `word` most likely was meant to be.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate))
        .filter(|(similarity, _)| *similarity > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(bytes: &[u8]) -> Vec<String> {
        let text = Text::decode(bytes).unwrap();
        text.lines(1, u32::MAX)
            .map(|(_, line)| line.to_owned())
            .collect()
    }

    #[test]
    fn every_encoding_gives_the_same_lines() {
        let source = "name = 'café'\r\nprint(name)";
        let little: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = source.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [
            source.as_bytes().to_vec(),
            [b"\xEF\xBB\xBF", source.as_bytes()].concat(),
            b"name = 'caf\xE9'\nprint(name)\n".to_vec(),
            [b"\xFF\xFE", &little[..]].concat(),
            [b"\xFE\xFF", &big[..]].concat(),
            little,
            big,
        ] {
            assert_eq!(lines(&bytes), ["name = 'café'", "print(name)"], "{bytes:?}");
        }
    }

    #[test]
    fn only_line_feeds_end_lines() {
        assert_eq!(lines("a\rb\u{c}c\u{2028}d\n\n".as_bytes()).len(), 2);
        assert!(lines(b"").is_empty());
    }

    #[test]
    fn binary_data_is_not_text() {
        assert_eq!(Text::decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), None);
    }

    #[test]
    fn shortening_respects_characters() {
        assert_eq!(shorten("ééééé", 8), "éé…");
        assert_eq!(shorten("short", 8), "short");
    }
}
