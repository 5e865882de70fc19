//! The settings that apply to one repository.

use std::sync::Arc;

use deputy_core::diff::Change;
use deputy_core::settings::{REPOSITORY_FILE, ReviewSettings, Settings};
use deputy_git::{GitError, Repository};

#[derive(Debug, Clone, Default)]
pub struct RepositorySettings {
    pub values: ReviewSettings,
    pub warnings: Vec<String>,
}

impl RepositorySettings {
    /// Lays the file at `commit` over the operator's settings. Pass the default branch, which an
    /// author cannot choose.
    pub async fn read(
        repository: &Arc<Repository>,
        commit: &str,
        operator: &Settings,
    ) -> Result<Self, GitError> {
        let (repository, commit) = (Arc::clone(repository), commit.to_owned());
        let (inherited, locked) = (operator.review_settings(), operator.policy.locked.clone());
        crate::blocking(move || {
            let files = repository.top_level_files(&commit)?;
            let Some(file) = files.iter().find(|file| file.path == REPOSITORY_FILE) else {
                let misnamed = files.iter().filter(|file| is_misnamed(&file.path));
                let warnings = misnamed
                    .map(|file| {
                        format!(
                            "`{}` is not read. Did you mean `{REPOSITORY_FILE}`?",
                            file.path
                        )
                    })
                    .collect();
                return Ok(Self {
                    values: inherited,
                    warnings,
                });
            };
            let (values, warnings) = match repository.blobs()?.read(&file.blob)?.into_text() {
                Some(text) => inherited.with_repository_file(text.as_str(), &locked),
                None => (
                    inherited,
                    vec![format!(
                        "`{REPOSITORY_FILE}` is not a text file. It was not applied."
                    )],
                ),
            };
            Ok(Self { values, warnings })
        })
        .await
    }

    pub(crate) fn warnings_for(&self, change: &Change) -> Vec<String> {
        let edit = change.paths().any(|path| path == REPOSITORY_FILE).then(|| format!("This change edits `{REPOSITORY_FILE}`. The default branch's copy applies until it is merged."));
        self.warnings.iter().cloned().chain(edit).collect()
    }
}

fn is_misnamed(name: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    let Some((stem, ending)) = name.trim_start_matches('.').split_once('.') else {
        return false;
    };
    matches!(stem, "deputy" | "diffdeputy")
        && matches!(
            ending,
            "toml" | "tml" | "yml" | "yaml" | "json" | "toml.txt"
        )
}
