//! Runs the agents over the parts of a change, as far as the budget goes, and has it summarised.

use std::sync::atomic::{AtomicUsize, Ordering};

use deputy_core::text::{BYTES_PER_TOKEN, shorten};
use deputy_llm::{Block, Model, Models};
use futures::future::{OptionFuture, join, join_all};
use futures::{StreamExt, stream};
use minijinja::context;

use crate::agents::{Agent, Input};
use crate::budget::{Budget, Purpose, Spend};
use crate::conversation::{Conversation, Harvest, Notes};
use crate::desk::{Desk, Stop, estimate};
use crate::material::{self, Material, Part};
use crate::{Progress, port, prompts, tools};

/// A first pass that ends in this line needs no reflection.
const ALL_CLEAR: &str = "VERDICT: NOTHING TO REPORT";
const PARTS_AT_ONCE: usize = 3;

/// The agents, each with its model.
pub(crate) struct Panel<'a> {
    members: Vec<(&'a Agent, &'a Model)>,
    models: &'a Models,
    reflects: bool,
}

/// One agent's work on one part.
pub(crate) struct AgentRun {
    pub agent: String,
    pub part: usize,
    pub found: usize,
    pub harvest: Harvest,
}

pub(crate) type SummaryRun = Result<Notes, Stop>;

impl<'a> Panel<'a> {
    pub fn new(agents: &'a [Agent], models: &'a Models, reflects: bool) -> Self {
        Self {
            reflects,
            members: agents
                .iter()
                .filter_map(|agent| Some((agent, models.for_role(&agent.name)?)))
                .collect(),
            models,
        }
    }

    /// The most material for one part: what every window holds, and the budget pays for at least once.
    pub fn room_bytes(&self, budget: &Budget) -> Option<usize> {
        let mut room = self
            .members
            .iter()
            .map(|(agent, model)| {
                material::room_bytes(model.spec(), instruction_bytes(agent, model))
            })
            .min()?;
        if let Some(verifier) = self.models.for_role("verify") {
            room = room.min(material::room_bytes(
                verifier.spec(),
                instruction_bytes(self.members[0].0, verifier),
            ));
        }
        while room > material::SMALLEST_ROOM_BYTES
            && budget.times_affordable(estimate_part(&self.members, |_| room)) < 1.0
        {
            room = room * 9 / 10;
        }
        Some(room)
    }

    pub async fn run(
        &self,
        desk: &Desk<'_>,
        material: &Material,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> (Vec<AgentRun>, Option<SummaryRun>) {
        let awake = |part: &Part| {
            self.members
                .iter()
                .copied()
                .filter(|(agent, _)| agent.wakes_for(part))
                .collect::<Vec<_>>()
        };
        let (done, total) = (
            AtomicUsize::new(0),
            material.parts.iter().map(|part| awake(part).len()).sum(),
        );
        progress(Progress::Reviewing { done: 0, total });
        let run_part = async |(number, part): (usize, &Part)| {
            let members = awake(part);
            let hold = desk
                .budget
                .hold(
                    Purpose::Part,
                    estimate_part(&members, |agent| {
                        blocks_for(agent, part)
                            .iter()
                            .map(|block| block.text.len())
                            .sum()
                    }),
                )
                .await;
            let runs = members.iter().map(async |(agent, model)| {
                let harvest = if hold.is_some() {
                    run_agent(desk, agent, model, part, self.reflects).await
                } else {
                    Harvest::stopped(Stop::Capped)
                };
                progress(Progress::Reviewing {
                    done: done.fetch_add(1, Ordering::Relaxed) + 1,
                    total,
                });
                AgentRun {
                    agent: agent.name.clone(),
                    part: number,
                    found: harvest.findings.len(),
                    harvest,
                }
            });
            let summary = self
                .models
                .for_role("summary")
                .filter(|_| number == 0 && part.port.is_none() && hold.is_some())
                .map(|model| summarise(desk, model, part));
            join(join_all(runs), OptionFuture::from(summary)).await
        };
        let parts: Vec<_> = material.parts.iter().enumerate().map(run_part).collect();
        let (runs, summaries): (Vec<_>, Vec<_>) = stream::iter(parts)
            .buffer_unordered(PARTS_AT_ONCE)
            .unzip()
            .await;
        let mut runs: Vec<AgentRun> = runs.into_iter().flatten().collect();
        runs.sort_by_key(|run| run.part);
        (runs, summaries.into_iter().flatten().next())
    }
}

/// Two calls for each agent, all but the very first of which find their prefix cached.
fn estimate_part(members: &[(&Agent, &Model)], material_bytes: impl Fn(&Agent) -> usize) -> Spend {
    let calls = members
        .iter()
        .flat_map(|member| [member; 2])
        .enumerate()
        .map(|(call, (agent, model))| {
            let prefix = material_bytes(agent) / BYTES_PER_TOKEN;
            estimate(
                model,
                prefix + instruction_bytes(agent, model) / BYTES_PER_TOKEN,
                if call == 0 { 0 } else { prefix },
            )
        });
    calls.sum()
}

/// From most shared to least, so that one cached prefix serves every agent.
fn blocks_for(agent: &Agent, part: &Part) -> Vec<Block> {
    let wants = |input: Input| agent.inputs.contains(&input);
    let docs = part
        .docs
        .clone()
        .filter(|_| wants(Input::Docs))
        .map(Block::own);
    part.prefix(wants(Input::Code))
        .into_iter()
        .chain(docs)
        .chain(
            part.tickets
                .clone()
                .filter(|_| wants(Input::Ticket))
                .map(Block::own),
        )
        .collect()
}

async fn run_agent(
    desk: &Desk<'_>,
    agent: &Agent,
    model: &Model,
    part: &Part,
    reflects: bool,
) -> Harvest {
    let mut blocks = blocks_for(agent, part);
    blocks.push(Block::own(task(agent, reflects)));
    if part.tickets.is_some() && agent.inputs.contains(&Input::Ticket) {
        blocks.push(Block::own(prompts::fixed("requirements.md")));
    }
    let mut conversation = Conversation::new(desk, model);
    let mut harvest = if let Some(port) = &part.port {
        port::run(desk, agent, model, part, port).await
    } else if reflects {
        think_then_reflect(conversation, agent, blocks, "reflect.md").await
    } else {
        conversation
            .ask_for_findings(&format!("{}/review", agent.name), blocks)
            .await
    };
    for finding in &mut harvest.findings {
        finding.agents = vec![agent.name.clone()];
        finding.part = Some(part.number);
        if finding.bucket.is_empty() {
            finding.bucket.clone_from(&agent.bucket);
        }
    }
    harvest
        .unusable
        .iter_mut()
        .for_each(|dropped| dropped.agents = vec![agent.name.clone()]);
    harvest
}

/// A free first pass, because a forced form weakens reasoning; then reflection, which gives the form.
pub(crate) async fn think_then_reflect(
    mut conversation: Conversation<'_>,
    agent: &Agent,
    blocks: Vec<Block>,
    reflection: &str,
) -> Harvest {
    let notes = match conversation
        .ask_for_notes(&format!("{}/review", agent.name), blocks)
        .await
    {
        Ok(notes) => notes,
        Err(stop) => return Harvest::stopped(stop),
    };
    if notes.stop.is_none()
        && notes
            .text
            .trim_end_matches(['`', '*', '.'])
            .ends_with(ALL_CLEAR)
    {
        return Harvest {
            notes: notes.text,
            ..Harvest::default()
        };
    }
    let reflection = vec![Block::own(prompts::fixed(reflection))];
    let harvest = conversation
        .ask_for_findings(&format!("{}/reflect", agent.name), reflection)
        .await;
    Harvest {
        stop: harvest.stop.or(notes.stop),
        notes: notes.text,
        ..harvest
    }
}

async fn summarise(desk: &Desk<'_>, model: &Model, part: &Part) -> SummaryRun {
    let task = prompts::fixed("summary.md");
    let room = material::room_bytes(model.spec(), prompts::fixed("system.md").len() + task.len());
    Conversation::new(desk, model)
        .ask_for_notes(
            "summary",
            vec![
                Block::shared(shorten(&part.opening, room).into_owned()),
                Block::own(task),
            ],
        )
        .await
}

pub(crate) fn task(agent: &Agent, reflects: bool) -> String {
    prompts::render(
        "task.md",
        context! { task => agent.task, instructions => agent.instructions, paths => agent.paths, all_clear => ALL_CLEAR, reflects },
    )
}

fn instruction_bytes(agent: &Agent, model: &Model) -> usize {
    /// Headings, and the hint before a second try.
    const SMALL_PRINT: usize = 500;
    let tools = if model.calls_tools() {
        tools::DEFINITION_BYTES
    } else {
        0
    };
    prompts::fixed("system.md").len()
        + task(agent, true).len()
        + prompts::fixed("reflect.md").len()
        + tools
        + SMALL_PRINT
}
