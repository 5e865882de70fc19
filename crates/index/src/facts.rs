//! What is learned from one blob, and its form in the cache.

use deputy_core::file_kind::{self, extension, file_name};
use deputy_syntax::{Language, Outline};
use serde::{Deserialize, Serialize};

use crate::words::ChunkWords;

/// Raise this when the same text would give other facts, or the same facts other bytes.
const FORMAT: u32 = 3;

/// Source that we do not parse. Any other file is taken for data.
const PLAIN_SOURCE: &[&str] = &[
    "astro", "bash", "clj", "cmake", "css", "dart", "elm", "erl", "ex", "exs", "fs", "gql",
    "gradle", "graphql", "groovy", "hcl", "hs", "html", "j2", "jl", "lua", "m", "ml", "mm", "nix",
    "pl", "pm", "prisma", "proto", "ps1", "psm1", "pyx", "r", "scala", "scss", "sh", "sol", "sql",
    "svelte", "swift", "tf", "toml", "vb", "vue", "yaml", "yml", "zig",
];

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub outline: Outline,
    pub words: ChunkWords,
}

pub(crate) fn is_worth_indexing(path: &str) -> bool {
    let is_source = Language::of(path).is_some()
        || PLAIN_SOURCE.contains(&extension(path))
        || matches!(file_name(path), "Dockerfile" | "Makefile");
    (is_source || file_kind::is_documentation(path)) && file_kind::skip_by_path(path).is_none()
}

/// The name decides how a blob is read, so it is part of the key.
pub(crate) fn cache_key(path: &str, blob: &str) -> String {
    let kind = if file_kind::is_documentation(path) {
        "document"
    } else {
        extension(path)
    };
    format!("{FORMAT}:{blob}:{kind}")
}

impl Facts {
    pub fn of(path: &str, source: &str) -> Self {
        if file_kind::skip_by_content(path, source).is_some() {
            return Self::default();
        }
        let outline = if file_kind::is_documentation(path) {
            Outline::of_document(source)
        } else {
            Outline::of(Language::of(path), source)
        };
        Self {
            words: ChunkWords::of(source, &outline.chunks),
            outline,
        }
    }

    /// Ends in a checksum: facts index into each other, so damaged ones must never be used.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_stdvec(self).expect("facts are plain data");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk::<4>()?;
        (crc32fast::hash(body).to_le_bytes() == *checksum)
            .then(|| postcard::from_bytes(body).ok())?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damaged_entry_is_accepted() {
        let facts = Facts::of("a.py", "def total(items):\n    return sum(items)\n");
        let bytes = facts.to_bytes();
        assert_eq!(Facts::from_bytes(&bytes), Some(facts));
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert_eq!(Facts::from_bytes(&damaged), None);
            assert_eq!(Facts::from_bytes(&bytes[..at]), None);
        }
    }
}
