//! Scores the port agent on translations with known mistakes, and on their corrected versions. No judge is needed.

mod score;

use deputy_core::digest;
use deputy_core::finding::Finding;
use deputy_core::report::{Outcome, Usage};
use deputy_core::text::Text;
use deputy_review::Subject;
use futures::{StreamExt, stream};
pub use score::PortResults;
use score::{Reviewed, VariantScores};
use serde::{Deserialize, Serialize};

use crate::case::{find_repository, parse_lines};
use crate::run::FailedCase;
use crate::shelf::Shelf;
use crate::{EvalError, Evaluation, Variant};

#[derive(Debug, Clone, Deserialize)]
pub struct PortCase {
    id: String,
    repo: String,
    commit: String,
    /// Holds `source.*`, `target.*` and, if there is one, `target.fixed.*`.
    dir: String,
    mistakes: Vec<Mistake>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Mistake {
    line: u32,
    end_line: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    Faulty,
    Corrected,
}

struct Translation<'a> {
    case: &'a PortCase,
    version: Version,
    /// The source and the target, under names that give nothing away.
    files: [(String, Text); 2],
}

/// `None` for a file of other cases.
pub fn parse(bytes: &[u8]) -> Option<Result<Vec<PortCase>, String>> {
    let text = deputy_core::text::decode(bytes)?;
    serde_json::from_str::<serde_json::Value>(text.trim_start().lines().next()?)
        .ok()?
        .get("mistakes")?;
    Some(parse_lines(bytes, |case: &PortCase| Ok(case.id.clone())))
}

impl Evaluation<'_> {
    pub async fn run_ports(
        mut self,
        cases: &[PortCase],
        versions: &[Version],
        say: &dyn Fn(String),
    ) -> Result<PortResults, EvalError> {
        let shelf = self.prepare()?;
        let mut translations = Vec::new();
        for case in cases {
            let found = self
                .translations(case)
                .map_err(|error| EvalError::Input(format!("case {}: {error}", case.id)))?;
            translations.extend(
                found
                    .into_iter()
                    .filter(|translation| versions.contains(&translation.version)),
            );
        }
        let mut variants = Vec::new();
        for &variant in &self.variants {
            let runs = translations.iter().map(async |translation| {
                let result = self.compare(translation, variant, &shelf).await;
                say(format!(
                    "{variant} {}, {:?}: {}",
                    translation.case.id,
                    translation.version,
                    if result.is_ok() { "done" } else { "failed" }
                ));
                result.map_err(|reason| FailedCase {
                    id: translation.case.id.clone(),
                    reason,
                })
            });
            let (mut reviewed, mut failed) = (Vec::new(), Vec::new());
            for result in stream::iter(runs)
                .buffered(self.jobs)
                .collect::<Vec<_>>()
                .await
            {
                result.map_or_else(|case| failed.push(case), |case| reviewed.push(case));
            }
            variants.push(VariantScores::of(variant, reviewed, failed));
        }
        Ok(PortResults { variants })
    }

    fn translations<'c>(&self, case: &'c PortCase) -> Result<Vec<Translation<'c>>, EvalError> {
        let repository = find_repository(&case.repo, self.repos)?;
        let folder = format!("{}:{}", repository.commit(&case.commit)?, case.dir);
        let names = repository.top_level_files(&folder)?;
        let read = |stem: &str| -> Result<Option<(String, Text)>, EvalError> {
            let Some(file) = names.iter().find(|file| {
                file.path
                    .rsplit_once('.')
                    .is_some_and(|(own, _)| own == stem)
            }) else {
                return Ok(None);
            };
            Ok(repository
                .read_file(&folder, &file.path)?
                .map(|text| (file.path.replace(".fixed", ""), text)))
        };
        let (Some(source), Some(target)) = (read("source")?, read("target")?) else {
            return Err(EvalError::Input(format!(
                "{} needs a file source.EXT and a file target.EXT",
                case.dir
            )));
        };
        let targets = [
            (Version::Faulty, Some(target)),
            (Version::Corrected, read("target.fixed")?),
        ];
        Ok(targets
            .into_iter()
            .filter_map(|(version, target)| {
                Some(Translation {
                    case,
                    version,
                    files: [source.clone(), target?],
                })
            })
            .collect())
    }

    async fn compare(
        &self,
        translation: &Translation<'_>,
        variant: Variant,
        shelf: &Shelf,
    ) -> Result<Reviewed, String> {
        let [source, target] = translation
            .files
            .clone()
            .map(|(name, text)| (name, text.as_str().as_bytes().to_vec()));
        let mut subject = Subject::of_port(source, target, self.settings)
            .await
            .map_err(|error| error.to_string())?;
        variant.apply(&mut subject);
        let values = &subject.settings.values;
        let key = format!(
            "port-{variant}-{}",
            digest(&[
                &subject.head,
                &self.engine.recipe(values),
                &format!("{:?}", values.agents)
            ])
        );
        let (findings, usage): (Vec<Finding>, Usage) = match shelf.take(&key) {
            Some(kept) => kept,
            None => {
                let found = self.findings(subject, variant).await?;
                shelf.put(&key, &found).map_err(|error| error.to_string())?;
                found
            }
        };
        let Translation {
            case,
            version,
            files: [_, (name, text)],
        } = translation;
        Ok(Reviewed::new(
            case,
            *version,
            text,
            findings
                .into_iter()
                .filter(|finding| finding.path == *name)
                .collect(),
            usage,
        ))
    }

    async fn findings(
        &self,
        subject: Subject,
        variant: Variant,
    ) -> Result<(Vec<Finding>, Usage), String> {
        let budget = subject.budget.clone();
        let result = match variant {
            Variant::Baseline => self.engine.baseline(subject).await.map(|trial| {
                (
                    trial
                        .candidates
                        .into_iter()
                        .map(|candidate| candidate.finding)
                        .collect(),
                    trial.failures.first().map(ToString::to_string),
                )
            }),
            _ => self.engine.review(subject, &|_| {}).await.map(|report| {
                (
                    report.findings,
                    (report.outcome != Outcome::Complete).then(|| report.warnings.join(" ")),
                )
            }),
        };
        let (findings, failure) = result.map_err(|error| error.to_string())?;
        failure.map_or(Ok((findings, budget.spent())), Err)
    }
}
