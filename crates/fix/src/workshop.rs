//! What all the roles of one repair work with.

use std::sync::Arc;

use deputy_core::settings::SandboxSettings;
use deputy_core::text::Text;
use deputy_git::{Checkout, GitError};
use deputy_llm::Block;
use deputy_review::{Dialogue, Subject, Workbench, blocking, first_syntax_error};

use crate::edit;
use crate::lsp::{Document, LanguageServers};
use crate::sandbox::Sandbox;
use crate::tools::Tools;
use crate::tree::{Draft, Tree};

const MOST_ERRORS: usize = 12;

pub(crate) struct Workshop<'a> {
    pub bench: Workbench<'a>,
    pub tree: Arc<Tree>,
    pub sandbox: Option<Sandbox>,
    pub servers: Option<LanguageServers>,
    /// Why the sandbox is missing, though it is turned on.
    pub sandbox_failure: Option<String>,
    /// The report and the code, which every role after the Searcher begins with.
    pub dossier: String,
}

/// An answer whose blocks fit.
pub(crate) struct Edited {
    pub draft: Draft,
    pub explanation: String,
    pub has_blocks: bool,
}

impl<'a> Workshop<'a> {
    pub async fn open(
        bench: Workbench<'a>,
        subject: &Subject,
        settings: &SandboxSettings,
    ) -> Result<Self, GitError> {
        let own = subject.clone();
        let tree = Arc::new(blocking(move || Tree::read(&own)).await?);
        let (mut sandbox, mut sandbox_failure) = (None, None);
        if settings.enabled {
            let (files, most_bytes) = (Arc::clone(&tree), settings.disk_megabytes << 20);
            let opened = match blocking(move || {
                Checkout::of_entries(&files.repository, &files.visible(), most_bytes)
            })
            .await?
            {
                Some(source) => Sandbox::open(settings, source).await,
                None => Err(
                    "the repository is larger than `sandbox.disk_megabytes`. Raise it".to_owned(),
                ),
            };
            (sandbox_failure, sandbox) = (opened.as_ref().err().cloned(), opened.ok());
        }
        let servers = sandbox
            .as_ref()
            .filter(|_| !settings.language_servers.is_empty())
            .map(LanguageServers::new);
        Ok(Self {
            bench,
            tree,
            sandbox,
            servers,
            sandbox_failure,
            dossier: String::new(),
        })
    }

    pub fn dialogue<'d>(&'d self, role: &str, tools: Option<&'d Tools<'d>>) -> Dialogue<'d> {
        let opening = Some(self.dossier.clone())
            .filter(|dossier| !dossier.is_empty())
            .map(Block::shared);
        self.bench.dialogue(
            format!("fix/{role}"),
            include_str!("../prompts/system.md"),
            opening,
            tools.map(|tools| tools as _),
        )
    }

    pub async fn in_tree<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tree) -> T + Send + 'static,
    ) -> T {
        let tree = Arc::clone(&self.tree);
        blocking(move || work(&tree)).await
    }

    pub async fn text(&self, draft: &Draft, path: &str) -> Option<Text> {
        let (draft, path) = (draft.clone(), path.to_owned());
        self.in_tree(move |tree| tree.text(&draft, &path)).await
    }

    pub async fn document(&self, draft: &Draft, path: &str) -> Option<Document> {
        let text = self.text(draft, path).await?.as_str().to_owned();
        Some(Document {
            path: path.to_owned(),
            text,
            original: self
                .text(&Draft::new(), path)
                .await
                .unwrap_or_default()
                .as_str()
                .to_owned(),
        })
    }

    pub async fn documents(&self, draft: &Draft) -> Vec<Document> {
        futures::future::join_all(draft.keys().map(|path| self.document(draft, path)))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    /// The error is for the model.
    pub async fn edit(&self, draft: &Draft, answer: &str) -> Result<Edited, String> {
        let (edits, explanation) =
            edit::parse(answer).map_err(|why| format!("Nothing was applied: {why}."))?;
        let (before, has_blocks) = (draft.clone(), !edits.is_empty());
        Ok(Edited {
            draft: self
                .in_tree(move |tree| tree.edited(&before, &edits))
                .await?,
            explanation,
            has_blocks,
        })
    }

    /// One on each line. A patch that has any is never offered.
    pub async fn new_syntax_errors(&self, draft: &Draft) -> Vec<String> {
        let documents = self.documents(draft).await;
        let error = |Document {
                         path,
                         text,
                         original,
                     }: Document| {
            let (line, _) = first_syntax_error(&path, &text)
                .filter(|_| first_syntax_error(&path, &original).is_none())?;
            let around: String = Text::new(&text)
                .lines(line.saturating_sub(3), line + 5)
                .map(|(number, line)| format!("\n{number} | {line}"))
                .collect();
            Some(format!(
                "{path}:{line}: syntax error, at or after this line{around}"
            ))
        };
        blocking(move || documents.into_iter().filter_map(error).collect()).await
    }

    /// A language server can be wrong, so these only go back to the model and into the result.
    pub async fn new_diagnostics(&self, draft: &Draft) -> Vec<String> {
        let Some(servers) = &self.servers else {
            return Vec::new();
        };
        servers
            .new_errors(&self.documents(draft).await)
            .await
            .iter()
            .take(MOST_ERRORS)
            .map(ToString::to_string)
            .collect()
    }
}
