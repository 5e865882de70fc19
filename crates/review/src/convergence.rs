//! Carries a pull request's findings from one push to the next, and keeps a later review from repeating an earlier one.

use std::collections::{BTreeSet, HashMap, HashSet};

use deputy_core::diff::{Change, FileDiff, Side, merge_ranges};
use deputy_core::finding::{Dropped, Finding, Placement, Severity, Stage};
use deputy_core::ledger::{Entry, Ledger, Life};
use deputy_core::text::shorten;
use deputy_core::tracking::{Anchor, Whereabouts};
use deputy_git::GitError;
use minijinja::context;

use crate::blend::Blended;
use crate::{Subject, learning, novelty, prompts};

/// An unchanged line this close to a new one may have been broken by it.
const NEARBY_ROWS: usize = 3;
/// On lines that have changed, a finding with this many words in common is the old one again.
const RESTATED: f64 = 0.25;
/// These report on every push, so their silence means that the fault is gone.
const EXACT_CHECKS: [&str; 4] = ["secrets", "callers", "syntax", "rules"];

pub(crate) struct Convergence {
    /// Its entries have been moved to where their lines are now.
    ledger: Ledger,
    /// For each entry. `None` if its file is gone.
    found: Vec<Option<Whereabouts>>,
    /// By path, for the files that need reading.
    new_rows: HashMap<String, BTreeSet<usize>>,
    is_full: bool,
}

impl Convergence {
    /// `None` for a review that keeps no ledger. Blocks.
    pub fn begin(subject: &Subject, change: &Change) -> Result<Option<Self>, GitError> {
        let Some(mut ledger) = subject.history.ledger.clone() else {
            return Ok(None);
        };
        let found = ledger
            .entries
            .iter_mut()
            .map(|entry| follow(entry, subject, change))
            .collect::<Result<_, _>>()?;
        let is_full = subject.request.is_full || ledger.patches.is_empty();
        let unread = change
            .files
            .iter()
            .filter(|file| is_full || !ledger.patches.contains(&novelty::patch_digest(file)));
        let new_rows = unread
            .map(|file| (file.path.clone(), novelty::new_rows(file, &ledger.lines)))
            .collect();
        Ok(Some(Self {
            ledger,
            found,
            new_rows,
            is_full,
        }))
    }

    pub fn needs_reading(&self, path: &str) -> bool {
        self.new_rows.contains_key(path)
    }

    fn entries(&self) -> impl Iterator<Item = (&Entry, bool)> {
        self.ledger
            .entries
            .iter()
            .zip(&self.found)
            .filter(|(_, found)| found.is_some())
            .map(|(entry, found)| (entry, matches!(found, Some(Whereabouts::At(..)))))
    }

    /// What the readers of these files should know of earlier reviews.
    pub fn brief(&self, files: &[&FileDiff], most_bytes: usize) -> String {
        let new_lines = files.iter().filter(|_| !self.is_full).map(|file| {
            let lines = self
                .new_rows
                .get(&file.path)
                .into_iter()
                .flatten()
                .map(|at| file.rows()[*at])
                .map(|row| row.new.unwrap_or_else(|| file.diff_line(row).new));
            let ranges: Vec<String> = merge_ranges(lines.map(|line| line..line + 1).collect())
                .iter()
                .map(|lines| format!("{}-{}", lines.start, lines.end - 1))
                .collect();
            format!(
                "{}: {}",
                file.path,
                if ranges.is_empty() {
                    "an earlier edit was taken back".to_owned()
                } else {
                    ranges.join(", ")
                }
            )
        });
        let said = self
            .entries()
            .filter(|(entry, _)| files.iter().any(|file| file.path == entry.path))
            .map(|(entry, stands)| {
                let state = if entry.state == Life::Open && !stands {
                    "its lines have changed"
                } else {
                    entry.state.as_str()
                };
                format!(
                    "{} ({state}): {}",
                    entry.location(),
                    shorten(&entry.description.replace('\n', " "), 300)
                )
            });
        let requirements = self.ledger.requirements.iter().map(|requirement| {
            format!(
                "{} | {} | {}",
                requirement.status, requirement.source, requirement.text
            )
        });
        let fitted = |lines: Vec<String>| shorten(&lines.join("\n"), most_bytes / 4).into_owned();
        prompts::render(
            "earlier.md",
            context! {
                new_lines => fitted(new_lines.collect()), said => fitted(said.collect()), requirements => fitted(requirements.collect()), summary => shorten(&self.ledger.summary, most_bytes / 4),
            },
        )
    }

    /// Why an anchored finding must not be posted, if it must not.
    pub fn objection(
        &self,
        finding: &Finding,
        file: &FileDiff,
        is_an_agents: bool,
    ) -> Option<&'static str> {
        let is_critical = finding.severity == Severity::Critical;
        let earlier =
            self.entries()
                .filter(|(entry, _)| entry.path == finding.path)
                .find_map(|(entry, stands)| {
                    let is_our_fix = || {
                        entry.fix.places_in(&file.new).iter().any(|(first, last)| {
                            *first <= finding.end_line && finding.line <= *last
                        })
                    };
                    match (entry.overlaps(finding), entry.state) {
                        (true, Life::Declined) if stands || !is_critical => {
                            Some("a finding on these lines was declined")
                        }
                        (true, _) if stands => Some(
                            "an earlier comment is on these lines, and they have not changed since",
                        ),
                        _ if stands || !is_an_agents => None,
                        (true, _) if entry.anchor.was(&finding.corrective_code) => {
                            Some("it would undo the fix for an earlier comment")
                        }
                        (true, _) if !is_critical && is_our_fix() => {
                            Some("these lines are the fix that an earlier comment proposed")
                        }
                        _ => None,
                    }
                });
        earlier.or_else(|| {
            (is_an_agents && !is_critical && self.was_read(finding, file))
                .then_some("its lines were reviewed before, and have not changed since")
        })
    }

    fn was_read(&self, finding: &Finding, file: &FileDiff) -> bool {
        if self.is_full || file.hunks().is_empty() {
            return false;
        }
        let Some(new_rows) = self.new_rows.get(&file.path) else {
            return true;
        };
        let [first, last] = [finding.line, finding.end_line]
            .map(|line| file.position(finding.side, line).unwrap_or_default());
        let reach = if file.rows()[first..=last].iter().any(|row| row.is_changed()) {
            0
        } else {
            NEARBY_ROWS
        };
        finding.placement == Placement::Inline
            && new_rows
                .range(first.saturating_sub(reach)..=last + reach)
                .next()
                .is_none()
    }

    /// The ledger after a review. `read` are the paths that every agent got through, and `checked` all that the static checks found.
    pub fn conclude(
        &self,
        change: &Change,
        read: &HashSet<&str>,
        checked: &[Finding],
        blended: &mut Blended,
    ) -> Ledger {
        let mut ledger = self.ledger.clone();
        for (entry, found) in ledger.entries.iter_mut().zip(&self.found) {
            let is_exact = entry
                .agents
                .iter()
                .all(|agent| EXACT_CHECKS.contains(&agent.as_str()));
            let is_settled = read.contains(entry.path.as_str()) || !self.needs_reading(&entry.path);
            let state = match found {
                None if entry.state == Life::Open => Life::Outdated,
                None => entry.state,
                Some(Whereabouts::At(..)) if entry.state == Life::Declined => Life::Declined,
                Some(Whereabouts::At(..))
                    if is_exact && !checked.iter().any(|finding| entry.overlaps(finding)) =>
                {
                    Life::Fixed
                }
                Some(Whereabouts::At(..)) => Life::Open,
                Some(_) if entry.state.is_over() || !is_exact && !is_settled => entry.state,
                Some(Whereabouts::Unclear) if entry.state == Life::Open => Life::Outdated,
                Some(Whereabouts::Unclear) => entry.state,
                Some(Whereabouts::Changed(..)) => after_an_edit(entry, blended),
            };
            entry.came_back |= entry.state.is_over() && state == Life::Open;
            entry.state = state;
        }
        ledger.add(&blended.findings);

        let is_read = |file: &&FileDiff| {
            read.contains(file.path.as_str())
                || self.ledger.patches.contains(&novelty::patch_digest(file))
        };
        ledger.patches = change
            .files
            .iter()
            .filter(is_read)
            .map(novelty::patch_digest)
            .collect();
        let lines = change.files.iter().flat_map(|file| {
            let is_read = is_read(&file);
            novelty::line_digests(file)
                .into_iter()
                .filter(move |line| is_read || self.ledger.lines.contains(line))
        });
        ledger.lines = lines.collect();
        ledger
    }
}

/// An edit fixes a finding, unless the review of that edit has something to say in the same place.
fn after_an_edit(entry: &mut Entry, blended: &mut Blended) -> Life {
    if entry.state == Life::Declined
        && blended.dropped.iter().any(|dropped| {
            dropped.path == entry.path && (entry.line..=entry.end_line).contains(&dropped.line)
        })
    {
        return Life::Declined;
    }
    let Some(at) = blended
        .findings
        .iter()
        .position(|finding| entry.overlaps(finding))
    else {
        return Life::Fixed;
    };
    let again = &blended.findings[at];
    if again.severity > entry.severity.max(Severity::High)
        || learning::likeness(&again.description, &entry.description) < RESTATED
    {
        return Life::Outdated;
    }
    (entry.anchor, entry.line, entry.end_line) = (again.anchor.clone(), again.line, again.end_line);
    blended.dropped.push(Dropped::new(
        blended.findings.remove(at),
        Stage::AlreadySaid,
        "an earlier comment says this, and the edit has not mended it",
    ));
    entry.state
}

/// Moves an entry to where its lines are now.
fn follow(
    entry: &mut Entry,
    subject: &Subject,
    change: &Change,
) -> Result<Option<Whereabouts>, GitError> {
    let stands_in = |file: &&FileDiff| {
        matches!(
            entry.anchor.find(&file.new, entry.line),
            Whereabouts::At(..)
        )
    };
    let untouched = match change.file(&entry.path) {
        Some(_) => None,
        None => subject.repository.read_file(&subject.head, &entry.path)?,
    };
    // A file that the pull request itself added has no old name to be known by.
    let file = change.file(&entry.path).or_else(|| {
        change
            .files
            .iter()
            .filter(|_| untouched.is_none())
            .find(stands_in)
    });
    let text = match (file, &untouched) {
        (Some(file), _) if entry.side == Side::Old || file.new.line_count() > 0 => {
            file.text(entry.side)
        }
        (None, Some(text)) if entry.placement == Placement::Summary => text,
        // The change to this file was taken back.
        (None, Some(_)) => return Ok(Some(Whereabouts::Changed(entry.line, entry.end_line))),
        _ => return Ok(None),
    };
    let mut found = entry.anchor.find(text, entry.line);
    if let (Whereabouts::At(first, last), Side::Old, Some(file)) = (found, entry.side, file)
        && !file
            .changed(Side::Old)
            .any(|line| (first..=last).contains(&line))
    {
        // What was removed has been put back.
        found = Whereabouts::Changed(first, last);
    }
    match found {
        Whereabouts::At(first, last) => {
            (entry.line, entry.end_line, entry.anchor) =
                (first, last, Anchor::new(text, first, last))
        }
        Whereabouts::Changed(first, last) => {
            (entry.line, entry.end_line) = (first, last.max(first))
        }
        Whereabouts::Unclear => {}
    }
    entry.path = file.map_or(entry.path.clone(), |file| file.path.clone());
    Ok(Some(found))
}
