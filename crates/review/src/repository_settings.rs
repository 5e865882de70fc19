//! The settings that apply to one repository.

use std::sync::Arc;

use deputy_core::diff::Change;
use deputy_core::settings::{CHECKS, REPOSITORY_FILE, ReviewSettings, Settings};
use deputy_core::text::nearest;
use deputy_git::{GitError, Repository};

use crate::Subject;
use crate::knowledge::Knowledge;

#[derive(Clone)]
pub struct RepositorySettings {
    pub values: ReviewSettings,
    pub warnings: Vec<String>,
    /// What people have asked us to remember.
    pub notes: Vec<String>,
    pub(crate) knowledge: Arc<Knowledge>,
}

impl RepositorySettings {
    /// Lays the files at `commit` over the operator's settings. Pass the default branch, which an
    /// author cannot choose.
    pub async fn read(
        repository: &Arc<Repository>,
        commit: &str,
        operator: &Settings,
    ) -> Result<Self, GitError> {
        let (repository, commit) = (Arc::clone(repository), commit.to_owned());
        let (inherited, locked) = (operator.review_settings(), operator.policy.locked.clone());
        crate::blocking(move || {
            let (values, mut warnings) = read_values(&repository, &commit, inherited, &locked)?;
            let knowledge = Knowledge::read(&repository, &commit, &values.review)?;
            warnings.extend(knowledge.warnings.iter().cloned());
            Ok(Self {
                values,
                warnings,
                notes: Vec::new(),
                knowledge: Arc::new(knowledge),
            })
        })
        .await
    }

    /// Takes the name of a static check, or the id of a rule.
    pub(crate) fn allows_check(&self, name: &str) -> bool {
        !self
            .values
            .review
            .disabled_checks
            .iter()
            .any(|disabled| disabled == name)
    }

    pub(crate) fn warnings_for(&self, subject: &Subject, change: &Change) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        // Any other name may be a rule's.
        for name in self
            .values
            .review
            .disabled_checks
            .iter()
            .filter(|name| !CHECKS.contains(&name.as_str()))
        {
            let meant = nearest(name, CHECKS).filter(|check| check.len().abs_diff(name.len()) <= 2);
            warnings.extend(meant.map(|check| {
                format!("`review.disabled_checks` names `{name}`. Did you mean `{check}`?")
            }));
        }
        let edited = change.paths().filter(|path| {
            !subject.request.is_audit
                && (*path == REPOSITORY_FILE || self.knowledge.is_read_from(path))
        });
        let edited: Vec<String> = edited
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .map(|path| format!("`{path}`"))
            .collect();
        warnings.extend((!edited.is_empty()).then(|| {
            format!(
                "This change edits {}. The default branch's copy applies until it is merged.",
                edited.join(", ")
            )
        }));
        warnings
    }
}

fn read_values(
    repository: &Repository,
    commit: &str,
    inherited: ReviewSettings,
    locked: &[String],
) -> Result<(ReviewSettings, Vec<String>), GitError> {
    let files = repository.top_level_files(commit)?;
    let Some(file) = files.iter().find(|file| file.path == REPOSITORY_FILE) else {
        let misnamed = files.iter().filter(|file| is_misnamed(&file.path));
        return Ok((
            inherited,
            misnamed
                .map(|file| {
                    format!(
                        "`{}` is not read. Did you mean `{REPOSITORY_FILE}`?",
                        file.path
                    )
                })
                .collect(),
        ));
    };
    Ok(match repository.blobs()?.read(&file.blob)?.into_text() {
        Some(text) => inherited.with_repository_file(text.as_str(), locked),
        None => (
            inherited,
            vec![format!(
                "`{REPOSITORY_FILE}` is not a text file. It was not applied."
            )],
        ),
    })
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
