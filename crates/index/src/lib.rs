//! Knows one tree of a repository: what each file defines and uses, and what it is about.
//!
//! Everything here blocks, so async callers use a blocking thread.

mod before;
mod breakage;
mod build;
mod cache;
mod context;
mod corpus;
mod facts;
mod graph;
mod lexical;
mod locate;
mod lookup;
mod semantic;
mod words;

use std::sync::{Arc, OnceLock};

pub use breakage::{Breakage, BrokenUse};
pub use build::{BuildStats, IndexOptions};
pub use cache::{Cache, CacheError};
pub use context::{Context, ContextChunk, FileView, Search, Source};
use deputy_syntax::{Chunk, Language, Outline};
pub use locate::RankedFile;
pub use lookup::Place;
use rustc_hash::FxHashMap;
pub use semantic::{Reranker, SemanticModel, TokenVectors};

use crate::facts::Facts;

pub struct Index {
    /// Sorted by path.
    files: Vec<IndexedFile>,
    by_path: FxHashMap<String, FileId>,
    modules: graph::Modules,
    old_outlines: before::OldOutlines,
    corpus: OnceLock<corpus::Corpus>,
    /// Lets other reviews find these files' facts for as long as this index lives.
    _in_use: Arc<cache::InUse>,
    pub stats: BuildStats,
    pub warnings: Vec<String>,
}

type FileId = u32;

struct IndexedFile {
    path: String,
    blob: String,
    language: Option<&'static Language>,
    facts: Arc<Facts>,
}

/// One chunk of one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct ChunkId {
    file: FileId,
    chunk: u32,
}

impl Index {
    /// The file is in a language that we parse, and has no syntax error.
    pub fn is_sound(&self, path: &str) -> bool {
        self.find(path)
            .is_some_and(|file| self.outline(file).is_sound)
    }

    fn file(&self, id: FileId) -> &IndexedFile {
        &self.files[id as usize]
    }

    fn outline(&self, id: FileId) -> &Outline {
        &self.file(id).facts.outline
    }

    fn chunk(&self, id: ChunkId) -> Chunk {
        self.outline(id.file).chunks[id.chunk as usize]
    }

    /// Lists of imports match every search and explain nothing.
    fn is_only_imports(&self, id: ChunkId) -> bool {
        let (outline, chunk) = (self.outline(id.file), self.chunk(id));
        let imports = outline
            .imports
            .iter()
            .filter(|import| (chunk.first_line..=chunk.last_line).contains(&import.line));
        chunk.definition.is_none()
            && imports.count()
                > outline
                    .references_between(chunk.first_line, chunk.last_line)
                    .len()
    }

    fn find(&self, path: &str) -> Option<FileId> {
        self.by_path.get(path).copied()
    }

    fn numbered_files(&self) -> impl Iterator<Item = (FileId, &IndexedFile)> {
        (0..).zip(&self.files)
    }
}

/// The highest-scoring chunks that are wanted, best first.
fn best(
    mut scored: Vec<(ChunkId, f32)>,
    limit: usize,
    wanted: &dyn Fn(ChunkId) -> bool,
) -> Vec<(ChunkId, f32)> {
    scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    scored
        .into_iter()
        .filter(|(chunk, _)| wanted(*chunk))
        .take(limit)
        .collect()
}
