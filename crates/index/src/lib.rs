//! Knows one tree of a repository: what each file defines and uses, and what it is about.
//!
//! Everything here blocks, so async callers use a blocking thread.

mod build;
mod cache;
mod context;
mod facts;
mod graph;
mod lexical;
mod words;

use std::sync::OnceLock;

pub use build::{BuildStats, IndexOptions};
pub use cache::{Cache, CacheError};
pub use context::{Context, ContextChunk, FileView, Source};
use deputy_syntax::{Language, Outline};
use rustc_hash::FxHashMap;

use crate::facts::Facts;

pub struct Index {
    /// Sorted by path.
    files: Vec<IndexedFile>,
    by_path: FxHashMap<String, FileId>,
    modules: graph::Modules,
    lexical: OnceLock<Result<lexical::Lexical, String>>,
    pub stats: BuildStats,
    pub warnings: Vec<String>,
}

type FileId = u32;

struct IndexedFile {
    path: String,
    blob: String,
    language: Option<&'static Language>,
    facts: Facts,
}

/// One chunk of one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct ChunkId {
    file: FileId,
    chunk: u32,
}

impl Index {
    fn file(&self, id: FileId) -> &IndexedFile {
        &self.files[id as usize]
    }

    fn outline(&self, id: FileId) -> &Outline {
        &self.file(id).facts.outline
    }

    fn find(&self, path: &str) -> Option<FileId> {
        self.by_path.get(path).copied()
    }

    fn numbered_files(&self) -> impl Iterator<Item = (FileId, &IndexedFile)> {
        (0..).zip(&self.files)
    }
}
