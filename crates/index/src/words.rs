//! Splits code into the words that search works on.

use deputy_syntax::{Chunk, NameBuilder, Names};
use serde::{Deserialize, Serialize};

const LONGEST_WORD: usize = 48;

/// Calls `emit` with each lower-case word. `parseHTTPHeader` gives `parse`, `http`, `header` and
/// `parse_http_header`, so that a name matches in any spelling, and best of all whole.
pub(crate) fn split(text: &str, mut emit: impl FnMut(&str)) {
    let mut whole = String::new();
    let is_name_part = |c: char| c.is_alphanumeric() || c == '_';
    for name in text
        .split(|c| !is_name_part(c))
        .filter(|name| (2..=2 * LONGEST_WORD).contains(&name.len()))
    {
        whole.clear();
        if name.bytes().all(|byte| byte.is_ascii_lowercase()) {
            // Most names are one plain word.
            if name.len() <= LONGEST_WORD {
                emit(name);
            }
            continue;
        }
        push_in_snake_case(name, &mut whole);
        let compound = Some(whole.as_str()).filter(|whole| whole.contains('_'));
        for word in whole.split('_').chain(compound) {
            if (2..=LONGEST_WORD).contains(&word.len()) && !word.as_bytes()[0].is_ascii_digit() {
                emit(word);
            }
        }
    }
}

fn push_in_snake_case(name: &str, whole: &mut String) {
    let mut letters = name.chars().peekable();
    let mut previous = '_';
    while let Some(letter) = letters.next() {
        let begins_part = previous == '_'
            || letter.is_uppercase()
                && (!previous.is_uppercase()
                    || letters.peek().is_some_and(|next| next.is_lowercase()));
        if letter != '_' {
            if begins_part && !whole.is_empty() {
                whole.push('_');
            }
            if letter.is_ascii() {
                whole.push(letter.to_ascii_lowercase())
            } else {
                whole.extend(letter.to_lowercase())
            }
        }
        previous = letter;
    }
}

/// How often each word stands in each chunk of a file. Weights are left for later, because they
/// depend on the rest of the tree.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChunkWords {
    pub vocabulary: Names,
    /// A place in the vocabulary and a count, for all chunks in a row.
    counts: Vec<(u32, u8)>,
    chunk_ends: Vec<u32>,
}

impl ChunkWords {
    pub fn of(source: &str, chunks: &[Chunk]) -> Self {
        let lines: Vec<&str> = source.lines().collect();
        let mut vocabulary = NameBuilder::default();
        let mut words = Self::default();
        let mut found: Vec<u32> = Vec::new();
        for chunk in chunks {
            found.clear();
            for line in &lines[chunk.first_line as usize - 1..chunk.last_line as usize] {
                split(line, |word| found.push(vocabulary.add(word).0));
            }
            found.sort_unstable();
            words.counts.extend(
                found
                    .chunk_by(|a, b| a == b)
                    .map(|run| (run[0], run.len().min(255) as u8)),
            );
            words.chunk_ends.push(words.counts.len() as u32);
        }
        words.vocabulary = vocabulary.finish();
        words
    }

    pub fn in_chunk(&self, chunk: u32) -> &[(u32, u8)] {
        let start = chunk
            .checked_sub(1)
            .map_or(0, |before| self.chunk_ends[before as usize]);
        &self.counts[start as usize..self.chunk_ends[chunk as usize] as usize]
    }
}

#[cfg(test)]
mod tests {
    fn words(text: &str) -> String {
        let mut found = Vec::new();
        super::split(text, |word| found.push(word.to_owned()));
        found.join(" ")
    }

    #[test]
    fn every_spelling_of_a_name_gives_the_same_words() {
        for name in [
            "parseHTTPHeader",
            "parse_http_header",
            "_PARSE_HTTP_HEADER",
            "ParseHttpHeader",
        ] {
            assert_eq!(words(name), "parse http header parse_http_header");
        }
        assert_eq!(words("x = sha256(größe) + 1024"), "sha256 größe");
    }
}
