//! A fresh conversation tries to refute each finding, and must show the lines that prove the rest.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use deputy_core::diff::{Change, Side};
use deputy_core::finding::{Dropped, Evidence, Finding, Stage};
use deputy_core::report::Failure;
use deputy_core::secrets;
use deputy_core::text::{BYTES_PER_TOKEN, count_of, shorten};
use deputy_git::GitError;
use deputy_llm::{Block, Model};
use futures::future::join_all;
use minijinja::context;
use regex::Regex;

use super::merge::says_the_same;
use super::{Blended, Blender, Files};
use crate::conversation::{Conversation, Harvest};
use crate::desk::Stop;
use crate::{Subject, blocking, prompts};

/// Enough that repeats of one fault meet, and few enough that each gets attention.
const LARGEST_BATCH: usize = 12;

pub(super) async fn verify(
    blended: &mut Blended,
    blender: &Blender<'_>,
    files: &Files,
) -> Result<(), GitError> {
    let Some(model) = blender
        .models
        .for_role("verify")
        .filter(|_| blender.subject.settings.values.review.verify)
    else {
        return Ok(());
    };
    let doubted: Vec<Finding> = blended
        .findings
        .extract_if(.., |finding| blender.is_an_agents(finding))
        .collect();
    let batches = batches(doubted, model);
    let harvests = join_all(batches.iter().map(async |batch| {
        let part = &blender.material.parts[batch[0].part.unwrap_or(0)];
        let mut blocks = part.prefix(true);
        blocks.extend(part.tickets.clone().map(Block::own));
        blocks.push(Block::own(prompts::render(
            "verify.md",
            context! { findings => batch },
        )));
        Conversation::new(blender.desk, model)
            .ask_for_findings("verify", blocks)
            .await
    }))
    .await;

    let (mut survivors, mut unverified) = (Vec::new(), 0);
    for (batch, harvest) in batches.into_iter().zip(harvests) {
        let verdicts = pair_up(&batch, &harvest.findings);
        let originals = originals(&harvest.text, &verdicts);
        for (index, (finding, verdict)) in batch.iter().cloned().zip(verdicts).enumerate() {
            if let Some(&original) = originals.get(&index) {
                let reason = format!(
                    "the same mistake as the finding at {}",
                    batch[original].location()
                );
                blended
                    .dropped
                    .push(Dropped::new(finding, Stage::Merge, reason));
                continue;
            }
            match (verdict, &harvest.stop) {
                (Some(verdict), _) => {
                    let repeats = originals
                        .iter()
                        .filter(|(_, original)| **original == index)
                        .map(|(repeat, _)| &batch[*repeat]);
                    let mut also_at: Vec<Evidence> = repeats
                        .filter(|repeat| repeat.side == Side::New && !repeat.overlaps(&finding))
                        .map(Finding::place)
                        .collect();
                    also_at.dedup();
                    survivors.push(Finding {
                        also_at,
                        ..upheld(finding, verdict, files)
                    })
                }
                (None, None) => blended.dropped.push(Dropped::new(
                    finding,
                    Stage::Verify,
                    refutation(&harvest, index + 1),
                )),
                // An outage must not pass for a clean review.
                (None, Some(_)) => {
                    blended.findings.push(finding);
                    unverified += 1;
                }
            }
        }
        if let Some(Stop::Failed(reason)) = harvest.stop {
            let failure = Failure {
                part: "The verifier".to_owned(),
                reason,
            };
            blended
                .failures
                .extend((!blended.failures.contains(&failure)).then_some(failure));
        }
    }
    blended.warnings.extend((unverified > 0).then(|| {
        format!(
            "{} could not be verified, and may be wrong.",
            count_of(unverified, "finding")
        )
    }));

    let (subject, material) = (blender.subject.clone(), Arc::clone(blender.material));
    let checked = blocking(move || {
        survivors
            .into_iter()
            .map(|mut finding| {
                Ok((
                    check_evidence(&mut finding, &subject, &material.change)?,
                    finding,
                ))
            })
            .collect::<Result<Vec<_>, GitError>>()
    });
    for (invented, finding) in checked.await? {
        match invented {
            None => blended.findings.push(finding),
            Some(cited) => blended.dropped.push(Dropped::new(
                finding,
                Stage::Verify,
                format!("the verifier's evidence does not exist: {cited}"),
            )),
        }
    }
    Ok(())
}

/// A finding is verified against the part that it came from.
fn batches(mut findings: Vec<Finding>, model: &Model) -> Vec<Vec<Finding>> {
    // The verifier must be able to write them all back.
    let most_bytes = model.spec().max_output_tokens * BYTES_PER_TOKEN / 2;
    findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    let mut by_part: BTreeMap<Option<usize>, Vec<Vec<Finding>>> = BTreeMap::new();
    let bytes = |finding: &Finding| finding.description.len() + finding.corrective_code.len() + 350;
    for finding in findings {
        let batches = by_part.entry(finding.part).or_default();
        match batches.last_mut() {
            Some(batch)
                if batch.len() < LARGEST_BATCH
                    && batch.iter().chain([&finding]).map(bytes).sum::<usize>() <= most_bytes =>
            {
                batch.push(finding)
            }
            _ => batches.push(vec![finding]),
        }
    }
    by_part.into_values().flatten().collect()
}

/// Which returned finding stands for each one that was shown. Models drop ids and reword.
fn pair_up<'a>(shown: &[Finding], returned: &'a [Finding]) -> Vec<Option<&'a Finding>> {
    let tests: [fn(usize, &Finding, &Finding) -> bool; 4] = [
        |id, shown, returned| {
            returned.answers == Some(id)
                && (shown.overlaps(returned) || shown.path == returned.path)
        },
        |_, shown, returned| {
            shown.overlaps(returned) && says_the_same(&shown.description, &returned.description)
        },
        |_, shown, returned| {
            shown.path == returned.path && says_the_same(&shown.description, &returned.description)
        },
        |id, shown, returned| {
            returned
                .answers
                .map_or(shown.overlaps(returned), |answers| answers == id)
        },
    ];
    let (mut verdicts, mut unpaired): (Vec<Option<&Finding>>, Vec<&Finding>) =
        (vec![None; shown.len()], returned.iter().collect());
    for is_it in tests {
        for (index, verdict) in verdicts
            .iter_mut()
            .enumerate()
            .filter(|(_, verdict)| verdict.is_none())
        {
            *verdict = unpaired
                .iter()
                .position(|returned| is_it(index + 1, &shown[index], returned))
                .map(|at| unpaired.remove(at));
        }
    }
    verdicts
}

/// For each finding that fell as a repeat, the index of the survivor that it repeats.
fn originals(answer: &str, verdicts: &[Option<&Finding>]) -> BTreeMap<usize, usize> {
    static REPEAT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^[-*` ]*Repeat ([0-9]+) of ([0-9]+)").expect("a valid pattern")
    });
    let pairs = REPEAT.captures_iter(answer).filter_map(|found| {
        let index = |group: usize| found[group].parse::<usize>().ok()?.checked_sub(1);
        let (repeat, original) = (index(1)?, index(2)?);
        (verdicts.get(repeat)?.is_none() && verdicts.get(original)?.is_some())
            .then_some((repeat, original))
    });
    pairs.collect()
}

/// Corrections count only from a verifier that said which finding it means.
fn upheld(finding: Finding, verdict: &Finding, files: &Files) -> Finding {
    let mut finding = Finding {
        evidence: verdict.evidence.clone(),
        ..finding
    };
    if verdict.answers.is_some() {
        (finding.description, finding.severity) = (verdict.description.clone(), verdict.severity);
        if verdict.corrective_code.trim() != finding.corrective_code.trim() {
            let mut mended = Finding {
                corrective_code: verdict.corrective_code.clone(),
                quoted_code: String::new(),
                ..finding.clone()
            };
            let fits = (verdict.line, verdict.end_line) == (finding.line, finding.end_line)
                && files.anchor(&mut mended).is_ok();
            (finding.corrective_code, finding.applicable) =
                (mended.corrective_code, fits && mended.applicable);
        }
    }
    finding
}

fn refutation(harvest: &Harvest, id: usize) -> String {
    let said = harvest.text.lines().find_map(|line| {
        line.trim_start_matches(['-', '*', '`', ' '])
            .strip_prefix(&format!("Rejected {id}"))?
            .trim_start_matches(['*', '`'])
            .strip_prefix(':')
    });
    said.map_or("refuted by the verifier".to_owned(), |why| {
        format!(
            "refuted by the verifier: {}",
            shorten(&secrets::mask(why.trim_start_matches('*').trim()), 500)
        )
    })
}

/// Keeps the citations that exist in the head. Returns an invented one if that leaves no true one.
fn check_evidence(
    finding: &mut Finding,
    subject: &Subject,
    change: &Change,
) -> Result<Option<Evidence>, GitError> {
    let (mut invented, mut any_true) = (None, false);
    for cited in std::mem::take(&mut finding.evidence) {
        // The path may be shortened, or have prose before it.
        let written = [
            cited.path.as_str(),
            cited.path.rsplit(' ').next().unwrap_or_default(),
        ]
        .map(|path| path.trim_start_matches("./"));
        let mut lengths = None;
        for path in written {
            let changed = change.file(path).map(|file| {
                (
                    file.path.clone(),
                    file.new.line_count(),
                    file.old.line_count(),
                )
            });
            let unchanged = subject
                .repository
                .read_file(&subject.head, path)?
                .map(|text| (path.to_owned(), text.line_count(), 0));
            let by_ending = change
                .files
                .iter()
                .find(|file| file.path.ends_with(&format!("/{path}")))
                .map(|file| {
                    (
                        file.path.clone(),
                        file.new.line_count(),
                        file.old.line_count(),
                    )
                });
            lengths = lengths.or(changed).or(unchanged).or(by_ending);
        }
        match lengths {
            Some((path, lines, _)) if (1..=lines).contains(&cited.line) => {
                let cited = Evidence {
                    path,
                    line: cited.line,
                    end_line: cited.end_line.min(lines),
                };
                finding
                    .evidence
                    .extend((!finding.evidence.contains(&cited)).then_some(cited));
                any_true = true;
            }
            // A removed line is true, though the head has nothing to link to.
            Some((_, _, old_lines)) if (1..=old_lines).contains(&cited.line) => any_true = true,
            _ => invented = Some(cited),
        }
    }
    Ok(invented.filter(|_| !any_true))
}
