//! The port agent's steps: map the lines, compare each pair with the notes, and locate the faults.

use deputy_core::diff::Side;
use deputy_core::finding::Finding;
use deputy_llm::{Block, Model};
use deputy_syntax::TokenKind;
use futures::future::join_all;
use minijinja::{Value, context};

use super::Port;
use super::decompose::{Pair, decompose};
use super::map::SourceMap;
use super::version::Version;
use crate::agents::Agent;
use crate::conversation::{Conversation, Harvest};
use crate::desk::{Desk, Stop};
use crate::material::Part;
use crate::{panel, prompts};

/// Enough that a small file is one call, and few enough that each pair gets attention.
const PAIRS_IN_A_BATCH: usize = 40;

pub(crate) async fn run(
    desk: &Desk<'_>,
    agent: &Agent,
    model: &Model,
    part: &Part,
    port: &Port,
) -> Harvest {
    let mut blocks = part.prefix(false);
    blocks.push(Block::own(prompts::fixed("port/map.md")));
    let answer = match Conversation::new(desk, model)
        .ask_for_notes("port/map", blocks)
        .await
    {
        Ok(notes) => notes.text,
        Err(Stop::Capped) => return Harvest::stopped(Stop::Capped),
        Err(Stop::Failed(why)) => {
            desk.warn(format!("The lines of `{}` were aligned by structure alone, because the model failed: {why}.", port.target.path));
            String::new()
        }
    };
    let map = port.map.get_or_init(|| SourceMap::checked(port, &answer));
    if let Some(warning) = port.lost_statements(map) {
        desk.warn(warning);
    }

    let pairs = decompose(port, map, port.depth);
    let compare = async |batch: &[Pair]| {
        let mut blocks = part.prefix(true);
        let pairs: Vec<Value> = batch.iter().map(|pair| context! { source => side(&port.source, &pair.source), target => side(&port.target, &pair.target) }).collect();
        blocks.extend(
            [
                prompts::render("port/pairs.md", context! { pairs }),
                panel::task(agent, true),
            ]
            .map(Block::own),
        );
        panel::think_then_reflect(
            Conversation::new(desk, model),
            agent,
            blocks,
            "port/locate.md",
        )
        .await
    };
    let mut whole = Harvest::default();
    for harvest in join_all(
        pairs
            .chunks(PAIRS_IN_A_BATCH)
            .map(compare)
            .collect::<Vec<_>>(),
    )
    .await
    {
        whole.findings.extend(
            harvest
                .findings
                .into_iter()
                .map(|finding| on_the_target(finding, port, map)),
        );
        whole.unusable.extend(harvest.unusable);
        whole.stop = whole.stop.or(harvest.stop);
    }
    whole
}

fn side(version: &Version, lines: &[u32]) -> Value {
    let uses = version.tokens(lines.iter().copied(), &[TokenKind::Use]);
    // `.sort` says all that `items.sort` does.
    let is_telling =
        |name: &&str| name.starts_with(|c: char| !c.is_lowercase()) || !name.contains('.');
    context! { code => version.numbered(lines), uses => uses.into_iter().filter(is_telling).collect::<Vec<_>>() }
}

/// The source may be gone, and is not what needs mending. What is missing is put where it would stand.
fn on_the_target(finding: Finding, port: &Port, map: &SourceMap) -> Finding {
    let finding = if port.source.path.ends_with(&finding.path)
        || finding.path.ends_with(&format!("/{}", port.source.path))
    {
        let line = map
            .0
            .range(..=finding.line)
            .rev()
            .chain(&map.0)
            .find_map(|(_, lines)| lines.first().copied())
            .unwrap_or(1);
        Finding {
            line,
            end_line: line,
            quoted_code: String::new(),
            corrective_code: String::new(),
            ..finding
        }
    } else {
        finding
    };
    Finding {
        path: port.target.path.clone(),
        side: Side::New,
        ..finding
    }
}
