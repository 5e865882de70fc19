//! The static path: several patches, of which equal ones merge and the rest are voted on.

use deputy_core::diff::FileDiff;
use deputy_core::text::shorten;
use deputy_review::{blocking, render_prompt, show_diff};
use deputy_syntax::Language;
use futures::future::join_all;
use minijinja::context;

use super::{Candidate, EDIT_FORMAT, labelled};
use crate::lsp::Document;
use crate::tools::{Reach, Tools};
use crate::tree::Draft;
use crate::workshop::Workshop;

const TRIES: usize = 3;
/// Some models take no temperature, so it is the prompts that differ.
const SLANTS: [&str; 3] = [
    "Aim for the smallest change that is right.",
    "Look for the root cause, even if it lies away from where the fault shows.",
    "Mind the inputs next to the reported one, and the sibling code with the same fault.",
];

pub(crate) struct Election {
    pub winner: Candidate,
    pub proposed: usize,
    pub distinct: usize,
}

struct Group {
    candidate: Candidate,
    form: Vec<(String, String)>,
    diff: String,
    support: usize,
}

pub(crate) async fn elect(workshop: &Workshop<'_>, wanted: usize) -> Result<Election, String> {
    let (mut groups, mut objection): (Vec<Group>, _) = (Vec::new(), String::new());
    for proposal in
        join_all((0..wanted).map(|number| propose(workshop, SLANTS[number % SLANTS.len()]))).await
    {
        let candidate = match proposal {
            Ok(candidate) => candidate,
            Err(why) => {
                objection = why;
                continue;
            }
        };
        let documents = workshop.documents(&candidate.draft).await;
        let (form, diff) = blocking(move || describe(&documents)).await;
        match groups.iter_mut().find(|group| group.form == form) {
            Some(group) => group.support += 1,
            None => groups.push(Group {
                candidate,
                form,
                diff,
                support: 1,
            }),
        }
    }
    groups.sort_by_key(|group| {
        (
            !group.candidate.doubts.is_empty(),
            std::cmp::Reverse(group.support),
        )
    });
    let (proposed, distinct) = (groups.iter().map(|group| group.support).sum(), groups.len());
    let chosen = match distinct {
        0 => return Err(objection),
        1 => 0,
        _ => vote(workshop, &groups).await?,
    };
    Ok(Election {
        winner: groups.swap_remove(chosen).candidate,
        proposed,
        distinct,
    })
}

/// A patch's normal form, and its diff.
fn describe(documents: &[Document]) -> (Vec<(String, String)>, String) {
    let form = |Document { path, text, .. }: &Document| {
        (
            path.clone(),
            Language::of(path)
                .and_then(|language| language.normal_form(text))
                .unwrap_or_else(|| text.clone()),
        )
    };
    let diff = |document: &Document| {
        show_diff(&FileDiff::between(
            &document.path,
            &document.original,
            &document.text,
        ))
    };
    (
        documents.iter().map(form).collect(),
        documents.iter().map(diff).collect(),
    )
}

/// Each answer is a whole patch of the files as they were.
async fn propose(workshop: &Workshop<'_>, slant: &str) -> Result<Candidate, String> {
    let tools = Tools::new(workshop, Reach::Read);
    let mut dialogue = workshop.dialogue("editor", Some(&tools));
    let mut message = render_prompt(
        include_str!("../../prompts/editor.md"),
        context! { slant, format => EDIT_FORMAT.trim_end() },
    );
    let (mut doubted, mut objection) = (None, String::new());
    for _ in 0..TRIES {
        let answer = dialogue.ask(message).await?;
        objection = match workshop.edit(&Draft::new(), &answer).await {
            Ok(edited) if !edited.has_blocks => {
                if doubted.is_some() {
                    break;
                }
                if let Some(why) = labelled(&answer, "NO PATCH") {
                    return Err(format!(
                        "the Editor sees nothing to patch: {}",
                        shorten(why, 600)
                    ));
                }
                "That answer has no block.".to_owned()
            }
            Ok(edited) if edited.draft.is_empty() => "Those blocks change nothing.".to_owned(),
            Ok(edited) => match workshop.new_syntax_errors(&edited.draft).await[..] {
                [] => {
                    let candidate = Candidate {
                        doubts: workshop.new_diagnostics(&edited.draft).await,
                        draft: edited.draft,
                        explanation: edited.explanation,
                    };
                    if candidate.doubts.is_empty() {
                        return Ok(candidate);
                    }
                    format!(
                        "The language server has new errors. If it is wrong, say so and give no block.\n{}",
                        doubted.insert(candidate).doubts.join("\n")
                    )
                }
                ref errors => format!("That patch breaks the syntax.\n{}", errors.join("\n")),
            },
            Err(why) => why,
        };
        message = format!(
            "{objection}\n\nThe files are as they were. Answer with the whole patch again, and its explanation."
        );
    }
    doubted.ok_or_else(|| {
        format!(
            "the Editor wrote no usable patch in {TRIES} tries. The last one: {}",
            objection.lines().next().unwrap_or_default()
        )
    })
}

/// An unreadable vote leaves the first, which most Editors wrote.
async fn vote(workshop: &Workshop<'_>, groups: &[Group]) -> Result<usize, String> {
    let room = workshop.bench.room_bytes() / 4 / groups.len();
    let patches: Vec<_> = groups.iter().map(|group| context! { diff => shorten(group.diff.trim_end(), room), support => group.support, doubts => group.candidate.doubts }).collect();
    let tools = Tools::new(workshop, Reach::Read);
    let answer = workshop
        .dialogue("voter", Some(&tools))
        .ask(render_prompt(
            include_str!("../../prompts/voter.md"),
            context! { patches },
        ))
        .await?;
    let number = labelled(&answer, "BEST").and_then(|best| {
        best.split(|c: char| !c.is_ascii_digit())
            .find_map(|digits| digits.parse::<usize>().ok())
    });
    Ok(number
        .filter(|number| (1..=groups.len()).contains(number))
        .map_or(0, |number| number - 1))
}
