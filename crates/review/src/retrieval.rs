//! Everything that finds code: the cache, the token vectors and the reranker.

use std::path::Path;
use std::sync::Arc;

use deputy_core::settings::{PathPatterns, Settings};
use deputy_git::GitError;
use deputy_http::Client;
use deputy_index::{
    Cache, Index, IndexOptions, Reranker, Search, SemanticModel, Source, TokenVectors,
};
use deputy_llm::Embedder;
use tokio::runtime::Handle;

use crate::Subject;

#[derive(Clone)]
pub struct Retrieval {
    pub cache: Cache,
    pub semantic: Arc<SemanticModel>,
    pub reranker: Option<Embedder>,
    /// All of them, unless someone is measuring what each one earns.
    pub sources: Vec<Source>,
}

impl Retrieval {
    /// `cache_folder` serves unless the settings name one.
    pub fn new(settings: &Settings, cache_folder: &Path, client: &Client) -> Self {
        let folder = settings.cache.dir.as_deref().unwrap_or(cache_folder);
        Self {
            cache: Cache::new(&settings.cache, folder),
            semantic: Arc::new(SemanticModel::new(&settings.embeddings, folder, client)),
            reranker: settings.embeddings.rerank.clone().map(|settings| Embedder {
                settings,
                client: client.clone(),
            }),
            sources: Source::ALL.to_vec(),
        }
    }

    /// For the static checks, which should not wait for a download.
    pub(crate) fn without_vectors(mut self) -> Self {
        self.sources.retain(|source| *source != Source::Semantic);
        self
    }

    /// Blocks, and must be called on a blocking thread of the runtime.
    pub(crate) fn open(&self, subject: &Subject) -> Result<Codebase, GitError> {
        let ignored = PathPatterns::new(&subject.settings.values.review.ignore_paths);
        let options = IndexOptions {
            cache: Some(&self.cache),
            repository_name: &subject.repository_name,
            ignored: &ignored,
        };
        // The model may have to be downloaded, which goes on while the tree is parsed.
        let (semantic, wanted) = (
            Arc::clone(&self.semantic),
            self.sources.contains(&Source::Semantic),
        );
        let loading = Handle::current().spawn(async move {
            if wanted {
                semantic.vectors().await
            } else {
                None
            }
        });
        let index = Index::build(&subject.repository, &subject.head, options)?;

        let mut warnings = index.warnings.clone();
        let loaded = Handle::current()
            .block_on(loading)
            .unwrap_or_else(|error| Some(Err(error.to_string())));
        let vectors = loaded.and_then(|loaded| {
            loaded
                .map_err(|why| warnings.push(format!("Semantic search was left out: {why}.")))
                .ok()
        });
        Ok(Codebase {
            index,
            warnings,
            vectors,
            reranker: self.reranker.clone().map(BlockingReranker),
            sources: self.sources.clone(),
        })
    }
}

/// The head of a change, ready to be searched.
pub(crate) struct Codebase {
    pub index: Index,
    pub warnings: Vec<String>,
    vectors: Option<Arc<TokenVectors>>,
    reranker: Option<BlockingReranker>,
    sources: Vec<Source>,
}

impl Codebase {
    pub fn search(&self) -> Search<'_> {
        Search {
            sources: &self.sources,
            vectors: self.vectors.as_deref(),
            reranker: self
                .reranker
                .as_ref()
                .map(|reranker| reranker as &dyn Reranker),
        }
    }
}

struct BlockingReranker(Embedder);

impl Reranker for BlockingReranker {
    fn scores(&self, query: &str, texts: &[String]) -> Result<Vec<f32>, String> {
        Handle::current()
            .block_on(self.0.similarities(query, texts))
            .map_err(|error| format!("in [embeddings.rerank], {error}"))
    }
}
