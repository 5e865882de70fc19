//! The engine as an evaluation uses it: with what it held back, beside a baseline, and as a judge's desk.

use std::collections::BTreeMap;
use std::sync::Arc;

use deputy_core::digest;
use deputy_core::finding::{Dropped, Finding, Stage};
use deputy_core::report::{Failure, Usage};
use deputy_core::settings::{DEFAULT_ROLE, LimitSettings, ReviewSettings};
use deputy_core::text::shorten;
use deputy_git::GitError;
use deputy_llm::{Block, Model, Models};
use minijinja::context;
use serde::{Deserialize, Serialize};

use crate::agents::{self, Agent};
use crate::blend::Blender;
use crate::conversation::Conversation;
use crate::desk::{Desk, Stop};
use crate::engine::Conducted;
use crate::material::{self, Material};
use crate::tools::Toolbox;
use crate::{Budget, Engine, Library, Standing, Subject, blocking, prompts, show_diff};

const PLAIN: &str = "plain";
const PLAIN_SYSTEM: &str = "You are a code reviewer.";

/// What one reviewer made of one change.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trial {
    /// The posted ones first, best first.
    pub candidates: Vec<Candidate>,
    /// What a real review would have spent.
    pub usage_by_step: BTreeMap<String, Usage>,
    pub failures: Vec<Failure>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    #[serde(flatten)]
    pub finding: Finding,
    pub fate: Fate,
    /// Why it was not posted.
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Posted,
    /// Verified, but below its threshold or over the cap.
    HeldBack,
    Refuted,
}

/// Something to ask a model about a change. It is shown the diff first.
pub struct Question<'a> {
    /// Names the model's role too.
    pub role: &'a str,
    pub step: &'a str,
    pub system: &'a str,
    pub text: String,
    pub with_tools: bool,
}

impl Engine {
    /// A real review. Then the findings below the threshold are verified apart, so that they sway nothing.
    pub async fn trial(&self, subject: Subject) -> Result<Trial, GitError> {
        let Conducted {
            report,
            unsure,
            material,
            tools,
        } = self.conduct(subject.clone(), &|_| {}).await?;
        let budget = Budget::new(&LimitSettings::default(), Standing::default());
        let desk = Desk::new(
            &budget,
            self.models.fallback(),
            tools,
            subject.settings.values.review.max_tool_turns,
        );
        let agents = agents::enabled(&subject.settings.values);
        let blender = Blender {
            subject: &subject,
            material: &material,
            agents: &agents,
            desk: &desk,
            models: &self.models,
            places: 0,
        };
        let second = blender.verify(unsure).await?;

        let held_back = second.findings.into_iter().map(|finding| Candidate {
            finding,
            fate: Fate::HeldBack,
            reason: "below the threshold".to_owned(),
        });
        let dropped = report
            .dropped
            .into_iter()
            .chain(second.dropped)
            .filter_map(Candidate::from_dropped);
        let capped = subject.budget.reached().map(|key| Failure {
            part: "The review".to_owned(),
            reason: format!("it reached the cap `limits.{key}`. Raise it"),
        });
        Ok(Trial {
            candidates: report
                .findings
                .into_iter()
                .map(Candidate::posted)
                .chain(held_back)
                .chain(dropped)
                .collect(),
            usage_by_step: report.usage_by_step,
            failures: report
                .failures
                .into_iter()
                .chain(second.failures)
                .chain(capped)
                .collect(),
            warnings: report.warnings,
        })
    }

    /// One plain prompt over the diff. Its findings are only put on their lines.
    pub async fn baseline(&self, subject: Subject) -> Result<Trial, GitError> {
        let model = self.model(DEFAULT_ROLE)?;
        let (material, _, change) = self.lay_out(&subject, model, 0, false).await?;
        let desk = Desk::new(&subject.budget, None, None, 0);
        let prompt = vec![Block::own(match &subject.request.port {
            None => prompts::render("plain.md", context! { change }),
            Some((path, _)) => {
                let source = subject
                    .repository
                    .read_file(&subject.merge_base, path)?
                    .unwrap_or_default();
                prompts::render(
                    "port/plain.md",
                    context! { change, path, source => source.as_str() },
                )
            }
        })];
        let mut harvest = Conversation::new(&desk, model)
            .with_system(PLAIN_SYSTEM)
            .ask_for_findings(PLAIN, prompt)
            .await;
        harvest
            .findings
            .iter_mut()
            .for_each(|finding| finding.agents = vec![PLAIN.to_owned()]);
        let blender = Blender {
            subject: &subject,
            material: &material,
            agents: &[Agent::named(PLAIN)],
            desk: &desk,
            models: &Models::default(),
            places: usize::MAX,
        };
        Ok(Trial {
            candidates: blender
                .blend(harvest.findings)
                .await?
                .findings
                .into_iter()
                .map(Candidate::posted)
                .collect(),
            usage_by_step: subject.budget.spent_by_step(),
            failures: harvest
                .stop
                .map(|stop| Failure {
                    part: "The plain prompt".to_owned(),
                    reason: reason_for(stop),
                })
                .into_iter()
                .collect(),
            warnings: Vec::new(),
        })
    }

    /// Asks until `read` takes the answer, twice at most. What `read` objects to goes back to the model.
    pub async fn consult<T>(
        &self,
        subject: &Subject,
        question: Question<'_>,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        const TOOL_TURNS: usize = 8;
        let model = self
            .model(question.role)
            .map_err(|error| error.to_string())?;
        let laid_out = self
            .lay_out(
                subject,
                model,
                question.system.len() + question.text.len(),
                question.with_tools,
            )
            .await;
        let (_, tools, change) = laid_out.map_err(|error| error.to_string())?;
        let desk = Desk::new(&subject.budget, None, tools, TOOL_TURNS);
        let mut conversation = Conversation::new(&desk, model).with_system(question.system);
        let first = conversation
            .ask_for_notes(
                question.step,
                vec![Block::shared(change), Block::own(question.text)],
            )
            .await;
        let problem = match read(&first.map_err(reason_for)?.text) {
            Ok(answer) => return Ok(answer),
            Err(problem) => problem,
        };
        let again = vec![Block::own(format!(
            "That answer could not be read: {problem}. Answer again, whole, in the form asked for."
        ))];
        let second = conversation
            .ask_for_notes(question.step, again)
            .await
            .map_err(reason_for)?;
        read(&second.text).map_err(|problem| format!("its answer could not be read twice ({problem}). Name a stronger model in [models.{}]", question.role))
    }

    /// Names everything that sways a trial but the thresholds, which can be applied afterwards.
    pub fn recipe(&self, settings: &ReviewSettings) -> String {
        let agents: Vec<Agent> = agents::enabled(settings)
            .into_iter()
            .map(|mut agent| {
                agent.threshold = 0.0;
                agent
            })
            .collect();
        let roles = agents
            .iter()
            .map(|agent| agent.name.as_str())
            .chain(["verify", "merge"]);
        let models: Vec<String> = roles.map(|role| self.model_recipe(role)).collect();
        digest(&[
            env!("CARGO_PKG_VERSION"),
            &prompts::fingerprint(),
            &format!("{agents:?} {:?} {models:?}", settings.review),
        ])
    }

    pub fn baseline_recipe(&self, settings: &ReviewSettings) -> String {
        let prompt = prompts::render(
            "plain.md",
            context! { change => format!("{:?}", settings.review.ignore_paths) },
        );
        digest(&[&prompt, &self.model_recipe(DEFAULT_ROLE)])
    }

    pub fn baseline_thresholds() -> BTreeMap<String, f64> {
        [(PLAIN.to_owned(), 0.0)].into()
    }

    /// A model is the same wherever it is served.
    pub fn model_recipe(&self, role: &str) -> String {
        let spec = self.models.for_role(role).map(Model::spec);
        format!(
            "{:?}",
            spec.map(|spec| (
                &spec.model,
                spec.context_window,
                spec.max_output_tokens,
                spec.temperature,
                &spec.effort,
                spec.tools,
                spec.prices
            ))
        )
    }

    pub fn thresholds(settings: &ReviewSettings) -> BTreeMap<String, f64> {
        agents::enabled(settings)
            .into_iter()
            .map(|agent| (agent.name, agent.threshold))
            .collect()
    }

    pub(crate) fn model(&self, role: &str) -> Result<&Model, GitError> {
        self.models.for_role(role).ok_or_else(|| {
            GitError::Usage(
                "no model is configured. Add [models.default] to the settings".to_owned(),
            )
        })
    }

    /// The pull request and as much of its diff as the model's window holds.
    async fn lay_out(
        &self,
        subject: &Subject,
        model: &Model,
        other_bytes: usize,
        with_tools: bool,
    ) -> Result<(Arc<Material>, Option<Arc<Toolbox>>, String), GitError> {
        let room = material::room_bytes(
            model.spec(),
            other_bytes + prompts::fixed("format.md").len(),
        );
        let (subject, retrieval) = (subject.clone(), self.retrieval.clone().without_vectors());
        blocking(move || {
            let change = material::read_change(&subject)?;
            let diff: String = change.files.iter().map(show_diff).collect();
            let text = format!("{}\n\n# The change\nEach line starts with its number. `+` marks an added line, `-` a removed one.\n\n{}", material::introduce(&subject, "", room / 8), diff.trim_end());
            let codebase = with_tools.then(|| retrieval.open(&subject)).transpose()?;
            let tools = codebase.map(|codebase| Arc::new(Toolbox::new(&subject, Arc::new(codebase), None, &Library::default())));
            Ok((Arc::new(Material { change, ..Material::default() }), tools, shorten(&text, room).into_owned()))
        }).await
    }
}

impl Candidate {
    fn posted(finding: Finding) -> Self {
        Self {
            finding,
            fate: Fate::Posted,
            reason: String::new(),
        }
    }

    /// No setting would bring back what the other stages drop.
    fn from_dropped(dropped: Dropped) -> Option<Self> {
        let Dropped {
            path,
            line,
            agents,
            confidence,
            severity,
            description,
            stage,
            reason,
        } = dropped;
        let fate = match stage {
            Stage::Verify => Fate::Refuted,
            Stage::Cap => Fate::HeldBack,
            _ => return None,
        };
        Some(Self {
            finding: Finding {
                path,
                line,
                end_line: line,
                agents,
                confidence,
                severity,
                description,
                ..Finding::default()
            },
            fate,
            reason,
        })
    }
}

fn reason_for(stop: Stop) -> String {
    match stop {
        Stop::Failed(reason) => reason,
        Stop::Capped => "it reached a cap in [limits]. Raise it".to_owned(),
    }
}
