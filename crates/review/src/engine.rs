//! The way of one review.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use deputy_core::report::{Report, Usage};
use deputy_core::text::shorten;
use deputy_git::GitError;
use deputy_index::{Context, RankedFile};
use deputy_llm::{Block, Model, Models};
use futures::future::{join, join_all};
use futures::{StreamExt, stream};
use minijinja::context;

use crate::agents::{self, Agent, Input};
use crate::blend::Blender;
use crate::conversation::{Conversation, Harvest};
use crate::material::{self, Material, Part};
use crate::outcome::{self, AgentRun, SummaryRun};
use crate::{Progress, Retrieval, Subject, blocking, checks, prompts};

/// A first pass that ends in this line needs no reflection.
const ALL_CLEAR: &str = "VERDICT: NOTHING TO REPORT";
const PARTS_AT_ONCE: usize = 3;

#[derive(Clone)]
pub struct Engine {
    pub models: Models,
    pub retrieval: Retrieval,
}

/// The files that a bug report points to, likeliest first.
#[derive(Debug, serde::Serialize)]
pub struct Located {
    pub files: Vec<RankedFile>,
    pub warnings: Vec<String>,
}

impl Engine {
    /// Fails only if git does. What models do wrong is in the report.
    pub async fn review(
        &self,
        subject: Subject,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Report, GitError> {
        let agents = agents::enabled(&subject.settings.values);
        let staffed: Vec<(&Agent, &Model)> = agents
            .iter()
            .filter_map(|agent| Some((agent, self.models.for_role(&agent.name)?)))
            .collect();
        let room = staffed
            .iter()
            .map(|(agent, model)| material::room_bytes(model.spec(), instruction_bytes(agent)))
            .min();

        progress(Progress::GatheringContext);
        let (gathered, retrieval) = (subject.clone(), self.retrieval.clone());
        let material =
            Arc::new(blocking(move || material::gather(&gathered, &retrieval, room)).await?);

        let (mut runs, summary) = join(
            run_agents(&staffed, &material, progress),
            self.summarise(&material),
        )
        .await;

        progress(Progress::Blending);
        let mut findings = checks::run(&material.change);
        findings.extend(
            runs.iter_mut()
                .flat_map(|run| std::mem::take(&mut run.harvest.findings)),
        );
        let blender = Blender {
            subject: &subject,
            material: &material,
            agents: &agents,
            merge_model: self.models.for_role("merge"),
        };
        let blended = blender.blend(findings).await?;
        let without_agents = match (self.models.for_role("default"), staffed.is_empty()) {
            (None, _) => Some(
                "No model is configured, so only the static checks ran. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default] to the settings.",
            ),
            (_, true) => Some("Every agent is switched off, so only the static checks ran."),
            _ => None,
        };
        Ok(outcome::report(
            &subject,
            &material,
            runs,
            summary,
            blended,
            without_agents,
        ))
    }

    /// The related code that the agents would see.
    pub async fn context(&self, subject: Subject) -> Result<Context, GitError> {
        let retrieval = self.retrieval.clone();
        blocking(move || material::context(&subject, &retrieval)).await
    }

    /// Ranks the files of the subject's head for a bug report. Calls no language model.
    pub async fn locate(
        &self,
        subject: Subject,
        report: String,
        limit: usize,
    ) -> Result<Located, GitError> {
        let retrieval = self.retrieval.clone();
        blocking(move || {
            let codebase = retrieval.open(&subject)?;
            let (files, warning) = codebase
                .index
                .locate(&report, codebase.search().vectors, limit);
            Ok(Located {
                files,
                warnings: codebase.warnings.into_iter().chain(warning).collect(),
            })
        })
        .await
    }

    async fn summarise(&self, material: &Material) -> Option<SummaryRun> {
        let (model, first_part) = (self.models.for_role("summary")?, material.parts.first()?);
        let task = prompts::fixed("summary.md");
        let room =
            material::room_bytes(model.spec(), prompts::fixed("system.md").len() + task.len());
        let opening = format!("{}\n\n{}", material.introduction, first_part.diff);
        let mut conversation = Conversation::new(model);
        let notes = conversation
            .ask_for_notes(
                "summary",
                vec![
                    Block::shared(shorten(&opening, room).into_owned()),
                    Block::own(task),
                ],
            )
            .await;
        Some(SummaryRun {
            notes,
            usage: conversation.usage,
        })
    }
}

async fn run_agents(
    staffed: &[(&Agent, &Model)],
    material: &Material,
    progress: &(dyn Fn(Progress) + Sync),
) -> Vec<AgentRun> {
    let (done, total) = (AtomicUsize::new(0), staffed.len() * material.parts.len());
    progress(Progress::Reviewing { done: 0, total });
    let run = async |part: usize, agent: &Agent, model: &Model| {
        let (harvest, usage) =
            run_agent(agent, model, &material.introduction, &material.parts[part]).await;
        progress(Progress::Reviewing {
            done: done.fetch_add(1, Ordering::Relaxed) + 1,
            total,
        });
        AgentRun {
            agent: agent.name.clone(),
            part,
            found: harvest.findings.len(),
            harvest,
            usage,
        }
    };
    let by_part: Vec<_> = (0..material.parts.len())
        .map(|part| join_all(staffed.iter().map(|(agent, model)| run(part, agent, model))))
        .collect();
    stream::iter(by_part).buffered(PARTS_AT_ONCE).concat().await
}

/// A free first pass, because a forced form weakens reasoning; then reflection, which gives the form.
async fn run_agent(
    agent: &Agent,
    model: &Model,
    introduction: &str,
    part: &Part,
) -> (Harvest, Usage) {
    // From most shared to least, so that one cached prefix serves every agent.
    let mut blocks = vec![Block::shared(format!("{introduction}\n\n{}", part.diff))];
    blocks.extend(
        part.code
            .clone()
            .filter(|_| agent.inputs.contains(&Input::Code))
            .map(Block::shared),
    );
    blocks.push(Block::own(task(agent)));

    let mut conversation = Conversation::new(model);
    let mut harvest = match conversation
        .ask_for_notes(&format!("{}/review", agent.name), blocks)
        .await
    {
        Err(reason) => Harvest::failed(reason),
        Ok(notes)
            if notes.failure.is_none()
                && notes
                    .text
                    .trim_end_matches(['`', '*', '.'])
                    .ends_with(ALL_CLEAR) =>
        {
            Harvest::default()
        }
        Ok(notes) => {
            let harvest = conversation
                .ask_for_findings(
                    &format!("{}/reflect", agent.name),
                    vec![Block::own(prompts::fixed("reflect.md"))],
                )
                .await;
            Harvest {
                failure: harvest.failure.or(notes.failure),
                ..harvest
            }
        }
    };
    for finding in &mut harvest.findings {
        finding.agents = vec![agent.name.clone()];
        if finding.bucket.is_empty() {
            finding.bucket.clone_from(&agent.bucket);
        }
    }
    harvest
        .unusable
        .iter_mut()
        .for_each(|dropped| dropped.agents = vec![agent.name.clone()]);
    (harvest, conversation.usage)
}

fn task(agent: &Agent) -> String {
    prompts::render(
        "task.md",
        context! { task => agent.task, all_clear => ALL_CLEAR },
    )
}

fn instruction_bytes(agent: &Agent) -> usize {
    /// Headings, and the hint before a second try.
    const SMALL_PRINT: usize = 500;
    prompts::fixed("system.md").len()
        + task(agent).len()
        + prompts::fixed("reflect.md").len()
        + SMALL_PRINT
}
