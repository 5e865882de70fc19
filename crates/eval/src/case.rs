//! A change, and the faults that it is known to have.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deputy_core::file_kind::file_name;
use deputy_core::settings::{PathPatterns, Settings};
use deputy_core::text::decode;
use deputy_git::Repository;
use deputy_review::Subject;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::EvalError;

/// One line of a cases file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub id: String,
    pub repo: String,
    pub base: String,
    pub head: String,
    pub title: String,
    pub description: String,
    /// Empty for a clean change. Only a reversed fix may leave it out.
    pub expected: Option<Vec<Fault>>,
    /// In place of `base` and `head`: the change is this commit, reversed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fix: String,
    /// The kind of fault that `fix` mended.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tag: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub text: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub end_line: Option<u32>,
    pub category: Option<String>,
    /// The commit that mended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed_by: Option<String>,
}

impl Fault {
    pub(crate) fn is_bug(&self) -> bool {
        self.category.as_deref() != Some("style")
    }
}

/// Reads one JSON object from each line. `check` returns its id, or says what it lacks. The error names the line.
pub(crate) fn parse_lines<T: DeserializeOwned>(
    bytes: &[u8],
    check: impl Fn(&T) -> Result<String, String>,
) -> Result<Vec<T>, String> {
    let text = decode(bytes).ok_or("it is not text")?;
    let (mut cases, mut ids) = (Vec::new(), HashSet::new());
    for (number, line) in (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
    {
        let case: T = serde_json::from_str(line).map_err(|error| {
            format!(
                "line {number} is not a case ({}). Write one JSON object on each line",
                error.to_string().replace("at line 1 ", "at ")
            )
        })?;
        let id = check(&case).map_err(|why| format!("line {number} {why}"))?;
        if !ids.insert(id.clone()) {
            return Err(format!(
                "line {number} repeats the id `{id}`. Give each case its own"
            ));
        }
        cases.push(case);
    }
    if cases.is_empty() {
        return Err(
            "it holds no case. `deputy eval mine` builds some from a repository's history"
                .to_owned(),
        );
    }
    Ok(cases)
}

pub fn parse_cases(bytes: &[u8]) -> Result<Vec<Case>, String> {
    parse_lines(bytes, |case: &Case| {
        let needed = [
            ("id", case.id.is_empty()),
            ("repo", case.repo.is_empty()),
            ("base", case.base.is_empty() && !case.is_reversed()),
            ("head", case.head.is_empty() && !case.is_reversed()),
            ("expected", case.expected.is_none() && !case.is_reversed()),
        ];
        match needed.iter().find(|(_, is_missing)| *is_missing) {
            Some((key, _)) => Err(format!(
                "has no `{key}`. A case needs id, repo, base, head and expected, which is [] for a clean change"
            )),
            None => Ok(case.id.clone()),
        }
    })
}

/// The same ones for the same cases and count, in their order.
pub fn sample<T>(cases: Vec<T>, count: Option<usize>) -> Vec<T> {
    let mut places: Vec<usize> = (0..cases.len()).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut places);
    cases
        .into_iter()
        .zip(places)
        .filter(|(_, place)| count.is_none_or(|count| *place < count))
        .map(|(case, _)| case)
        .collect()
}

impl Case {
    fn is_reversed(&self) -> bool {
        !self.fix.is_empty() && self.head.is_empty()
    }

    pub(crate) fn faults(&self) -> &[Fault] {
        self.expected.as_deref().unwrap_or_default()
    }

    /// With full commit ids, the merge base as its base, and its faults spelled out.
    pub(crate) fn resolved(&self, repository: &Repository) -> Result<Self, EvalError> {
        if !self.is_reversed() {
            let head = repository.commit(&self.head)?;
            return Ok(Self {
                base: repository.merge_base(&repository.commit(&self.base)?, &head)?,
                head,
                ..self.clone()
            });
        }
        let base = repository.commit(&self.fix)?;
        let head = repository.commit(&format!("{base}^"))?;
        let message = repository.messages(&head, &base)?.join("\n");
        let change = repository.change(&base, &head, &PathPatterns::new(&[]))?;
        let text = format!(
            "The change undoes a fix, and so brings back its {} fault. The fix said: {message}",
            self.tag
        );
        let fault = Fault {
            text,
            category: Some(self.tag.clone()),
            ..Fault::default()
        };
        Ok(Self {
            // The fix's own words would give the answer away.
            title: format!(
                "Update {}",
                change
                    .files
                    .first()
                    .map_or("the code", |file| file_name(&file.path))
            ),
            expected: self.expected.clone().or(Some(vec![fault])),
            base,
            head,
            ..self.clone()
        })
    }

    /// Settings come from the case's own past, since the default branch knows how the story ends.
    pub(crate) async fn subject(
        &self,
        repository: &Arc<Repository>,
        settings: &Settings,
    ) -> Result<Subject, EvalError> {
        let earlier = if self.fix.is_empty() {
            &self.base
        } else {
            &self.head
        };
        let subject = Subject::new(
            repository,
            [self.base.clone(), self.head.clone()],
            earlier,
            settings,
        )
        .await?;
        Ok(Subject {
            title: self.title.clone(),
            description: self.description.clone(),
            ..subject
        })
    }
}

pub(crate) fn find_repository(name: &str, repos: &Path) -> Result<Repository, EvalError> {
    let flat = name.replace('/', "+");
    let places: [PathBuf; 4] = [
        repos.join(&flat).join("repo"),
        repos.join(&flat),
        repos.join(name),
        repos.join(file_name(name)),
    ];
    let place = places.iter().find(|place| {
        place.join(".git").exists()
            || place.join("objects").is_dir() && place.join("HEAD").is_file()
    });
    let place = place.ok_or_else(|| {
        EvalError::Input(format!(
            "there is no copy of {}. Clone it into {}",
            name,
            places[0].display()
        ))
    })?;
    Ok(Repository::open(place)?)
}
