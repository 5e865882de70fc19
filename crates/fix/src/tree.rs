//! The files as they were, and edits of them. Edits live in memory, so none can follow a link.

use std::collections::BTreeMap;
use std::sync::Arc;

use deputy_core::settings::PathPatterns;
use deputy_core::text::Text;
use deputy_git::{Entry, GitError, Repository, is_safe_path};
use deputy_review::Subject;

use crate::edit::Edit;

/// The new bytes of each file that differs.
pub(crate) type Draft = BTreeMap<String, Vec<u8>>;

pub(crate) struct Tree {
    pub repository: Arc<Repository>,
    pub entries: BTreeMap<String, Entry>,
    ignored: PathPatterns,
}

/// Everything here blocks. Errors are for the model.
impl Tree {
    pub fn read(subject: &Subject) -> Result<Self, GitError> {
        Ok(Self {
            repository: Arc::clone(&subject.repository),
            entries: subject
                .repository
                .entries(&subject.head)?
                .into_iter()
                .map(|entry| (entry.path.clone(), entry))
                .collect(),
            ignored: PathPatterns::new(&subject.settings.values.review.ignore_paths),
        })
    }

    /// Those that a script may see, since it can show them to a model.
    pub fn visible(&self) -> Vec<&Entry> {
        self.entries
            .values()
            .filter(|entry| self.ignored.matching(&entry.path).is_none())
            .collect()
    }

    pub fn check_path(&self, draft: &Draft, path: &str) -> Result<(), String> {
        let mut parents = path.match_indices('/').map(|(at, _)| &path[..at]);
        let folder = format!("{path}/");
        if !is_safe_path(path) || path.contains(|c: char| c == '\\' || c.is_control()) {
            Err(
                "a path must be relative, and lie inside the repository but outside .git"
                    .to_owned(),
            )
        } else if self.ignored.matching(path).is_some() {
            Err("the settings keep that path from you".to_owned())
        } else if parents
            .any(|parent| self.entries.contains_key(parent) || draft.contains_key(parent))
            || self.entries.get(path).is_some_and(|entry| !entry.is_file())
        {
            Err("that path is, or leads through, a link, a submodule or a file".to_owned())
        } else if self
            .entries
            .keys()
            .chain(draft.keys())
            .any(|other| other.starts_with(&folder))
        {
            Err("that is a folder".to_owned())
        } else {
            Ok(())
        }
    }

    pub fn bytes(&self, draft: &Draft, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.check_path(draft, path)?;
        match (draft.get(path), self.entries.get(path)) {
            (Some(edited), _) => Ok(Some(edited.clone())),
            (None, Some(entry)) => self
                .repository
                .unmasked(&entry.id)
                .ok()
                .flatten()
                .map(Some)
                .ok_or_else(|| "the file is too large, or cannot be read".to_owned()),
            (None, None) => Ok(None),
        }
    }

    /// Masked. `None` for what is no text file.
    pub fn text(&self, draft: &Draft, path: &str) -> Option<Text> {
        Text::decode(&self.bytes(draft, path).ok()??)
    }

    /// All of the edits, or none.
    pub fn edited(&self, draft: &Draft, edits: &[Edit]) -> Result<Draft, String> {
        let mut draft = draft.clone();
        for (number, edit) in (1..).zip(edits) {
            let failed = |why: String| {
                format!(
                    "Block {number}, for {}: {why}. No block of this answer was applied.",
                    edit.path
                )
            };
            let bytes = edit
                .apply(self.bytes(&draft, &edit.path).map_err(failed)?.as_deref())
                .map_err(failed)?;
            if self
                .bytes(&Draft::new(), &edit.path)
                .map_err(failed)?
                .as_ref()
                == Some(&bytes)
            {
                draft.remove(&edit.path);
            } else {
                draft.insert(edit.path.clone(), bytes);
            }
        }
        Ok(draft)
    }
}
