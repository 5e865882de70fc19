//! Chooses the code that a reviewer of a change should see, within a budget.

mod lookalikes;
mod pack;
mod related;
mod view;

use deputy_core::diff::Change;
use deputy_git::{GitError, Repository};
use serde::Serialize;
pub use view::FileView;

use crate::{BuildStats, FileId, Index, Reranker, TokenVectors};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Context {
    /// The most valuable file first, and each file from top to bottom.
    pub chunks: Vec<ContextChunk>,
    pub warnings: Vec<String>,
    pub index: BuildStats,
}

#[derive(Debug, Clone, Serialize)]
pub struct ContextChunk {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    pub sources: Vec<Source>,
    pub reason: String,
    /// The stable ids of the file's chunks that these lines are from.
    pub ids: Vec<String>,
    /// The lines, each after its number.
    #[serde(skip)]
    pub code: String,
}

impl std::fmt::Display for ContextChunk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}:{}-{} ({})\n{}",
            self.path, self.start_line, self.end_line, self.reason, self.code
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Graph,
    Lexical,
    Semantic,
}

impl Source {
    pub const ALL: [Self; 3] = [Self::Graph, Self::Lexical, Self::Semantic];
}

/// The means of finding code.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub sources: &'a [Source],
    pub vectors: Option<&'a TokenVectors>,
    pub reranker: Option<&'a dyn Reranker>,
}

/// Lines that would help, and how much.
#[derive(Debug, Clone)]
struct Candidate {
    file: FileId,
    first_line: u32,
    last_line: u32,
    value: f32,
    sources: Vec<Source>,
    reason: String,
}

impl Index {
    /// Code from the indexed tree that bears on a change, leaving out what `views` already show.
    pub fn context(
        &self,
        repository: &Repository,
        views: &[FileView<'_>],
        search: Search<'_>,
        budget_tokens: usize,
    ) -> Result<Context, GitError> {
        let mut warnings = Vec::new();
        let (alike, linked) = std::thread::scope(|scope| {
            let linked = search
                .sources
                .contains(&Source::Graph)
                .then(|| scope.spawn(|| related::find(self, views)));
            (
                lookalikes::find(self, repository, views, search, &mut warnings),
                linked.map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }),
            )
        });
        let mut candidates = alike?;
        candidates.extend(linked.into_iter().flatten());
        let chunks = pack::pack(self, repository, views, candidates, budget_tokens)?;
        Ok(Context {
            chunks,
            warnings,
            index: self.stats,
        })
    }

    /// The sections of the repository's documentation that speak of what a change touches.
    pub fn related_docs(
        &self,
        repository: &Repository,
        views: &[FileView<'_>],
        budget_tokens: usize,
    ) -> Result<Vec<ContextChunk>, GitError> {
        pack::pack(
            self,
            repository,
            views,
            lookalikes::in_docs(self, views),
            budget_tokens,
        )
    }

    /// How each file of a change is shown to a reviewer.
    pub fn views<'a>(&self, change: &'a Change) -> Vec<FileView<'a>> {
        change
            .files
            .iter()
            .map(|diff| FileView::new(diff, self.find(&diff.path).map(|file| self.outline(file))))
            .collect()
    }
}
