//! One comment for each place, however many agents had something to say about it.

use std::collections::HashSet;

use deputy_core::finding::{Dropped, Finding, Stage};
use deputy_core::text::shorten;
use deputy_llm::{Block, Model};
use futures::future::join_all;
use minijinja::context;

use super::{Blended, Blender, Files, fingerprint, rank};
use crate::conversation::Conversation;
use crate::desk::Desk;
use crate::{material, prompts};

/// Findings on the same lines in nearly the same words need no model to be told apart.
pub(super) fn drop_duplicates(blended: &mut Blended) {
    rank(&mut blended.findings);
    for finding in std::mem::take(&mut blended.findings) {
        match blended.findings.iter_mut().find(|kept| {
            kept.overlaps(&finding) && says_the_same(&kept.description, &finding.description)
        }) {
            Some(kept) => {
                absorb(kept, &finding);
                blended.dropped.push(Dropped::new(
                    finding,
                    Stage::Duplicates,
                    format!("a duplicate of the finding at {}", kept.location()),
                ));
            }
            None => blended.findings.push(finding),
        }
    }
}

pub(super) fn says_the_same(one: &str, other: &str) -> bool {
    let words = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect::<HashSet<_>>()
    };
    let (one, other) = (words(one), words(other));
    one.intersection(&other).count() * 10 >= one.union(&other).count() * 9
}

fn absorb(kept: &mut Finding, other: &Finding) {
    for agent in &other.agents {
        if !kept.agents.contains(agent) {
            kept.agents.push(agent.clone());
        }
    }
    for cited in &other.evidence {
        if !kept.evidence.contains(cited) {
            kept.evidence.push(cited.clone());
        }
    }
    for place in &other.also_at {
        if !kept.also_at.contains(place) {
            kept.also_at.push(place.clone());
        }
    }
    kept.severity = kept.severity.max(other.severity);
    kept.confidence = kept.confidence.max(other.confidence);
    kept.fingerprint =
        fingerprint::union([kept.fingerprint.as_str(), &other.fingerprint].into_iter());
}

/// A model words the joint comment. If it cannot, the comments are set one below the other.
pub(super) async fn merge_overlaps(blended: &mut Blended, blender: &Blender<'_>, files: &Files) {
    let groups = overlapping_groups(std::mem::take(&mut blended.findings));
    let worded = join_all(groups.iter().map(async |group| {
        let model = blender.models.for_role("merge").filter(|_| {
            group.len() > 1 && group.iter().all(|finding| blender.is_an_agents(finding))
        })?;
        word_jointly(group, blender.desk, model, files).await
    }))
    .await;

    for (group, worded) in groups.into_iter().zip(worded) {
        let stacked = || Finding {
            description: group
                .iter()
                .map(|finding| finding.description.as_str())
                .collect::<Vec<_>>()
                .join("\n\nAlso: "),
            ..group[0].clone()
        };
        let mut merged = worded.unwrap_or_else(stacked);
        group
            .iter()
            .for_each(|finding| absorb(&mut merged, finding));
        let reason = format!("merged into the finding at {}", merged.location());
        blended.dropped.extend(
            group
                .into_iter()
                .skip(1)
                .map(|finding| Dropped::new(finding, Stage::Merge, &reason)),
        );
        blended.findings.push(merged);
    }
}

/// Each group has its best finding first, and the others overlap that one. A wide finding would
/// otherwise chain unrelated ones together.
fn overlapping_groups(mut findings: Vec<Finding>) -> Vec<Vec<Finding>> {
    rank(&mut findings);
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    for finding in findings {
        match groups.iter_mut().find(|group| group[0].overlaps(&finding)) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

async fn word_jointly(
    group: &[Finding],
    desk: &Desk<'_>,
    model: &Model,
    files: &Files,
) -> Option<Finding> {
    const AROUND: u32 = 3;
    let lead = &group[0];
    let (first, last) = group
        .iter()
        .fold((lead.line, lead.end_line), |(first, last), finding| {
            (first.min(finding.line), last.max(finding.end_line))
        });
    let lines = files.find(&lead.path).into_iter().flat_map(|file| {
        file.text(lead.side)
            .lines(first.saturating_sub(AROUND), last + AROUND)
    });
    let code: String = lines
        .map(|(number, line)| format!("{number} | {}\n", shorten(line, 300)))
        .collect();
    let prompt = prompts::render(
        "merge.md",
        context! { path => lead.path, code => code.trim_end(), findings => group },
    );
    if prompt.len() > material::room_bytes(model.spec(), prompts::fixed("system.md").len()) {
        return None;
    }

    let mut conversation = Conversation::new(desk, model).without_tools();
    let harvest = conversation
        .ask_for_findings("merge", vec![Block::own(prompt)])
        .await;
    <[Finding; 1]>::try_from(harvest.findings)
        .ok()
        .and_then(|[worded]| {
            let mut merged = Finding {
                agents: Vec::new(),
                evidence: Vec::new(),
                bucket: lead.bucket.clone(),
                severity: lead.severity,
                confidence: lead.confidence,
                side: lead.side,
                ..worded
            };
            files.anchor(&mut merged).ok()?;
            (merged.overlaps(lead) && merged.placement == lead.placement).then_some(merged)
        })
}
