//! The wording of everything that we post.

mod filter;
mod page;
pub mod repair;
pub mod reply;

use deputy_core::diff::Side;
use deputy_core::file_kind::extension;
use deputy_core::finding::{Evidence, Finding, Placement, Stage};
use deputy_core::ledger::{Entry, Life};
use deputy_core::report::{FileOutcome, Outcome, Report};
use deputy_core::text::{count_of, shorten};
use filter::{code_block, code_span, one_line, passes_unchanged, prose};
use page::Page;

use crate::markers::hide;
use crate::{Features, Forge, InlineComment, Posted, PullRef, Suggestions};

/// Escaping can make text five times as long, and it must still fit one comment.
const LONGEST_DESCRIPTION: usize = 4000;
const LONGEST_FIX: usize = 6000;
const MOST_EVIDENCE: usize = 8;

/// GitLab takes no longer suggestion.
const MOST_SUGGESTED_LINES: u32 = 100;

/// The whole report as one document, with links if it has a home on a forge.
pub fn markdown(report: &Report, home: Option<(&dyn Forge, &PullRef)>) -> String {
    let features = Features {
        ranges: false,
        suggestions: Suggestions::None,
        batches: false,
        hides_html: true,
        longest_comment: usize::MAX / 16,
    };
    Renderer {
        features,
        home,
        report,
        report_url: None,
    }
    .page(
        "### Findings",
        &report.findings.iter().collect::<Vec<_>>(),
        &Posted::default(),
        "",
    )
}

pub(crate) struct Renderer<'a> {
    pub features: Features,
    pub home: Option<(&'a dyn Forge, &'a PullRef)>,
    pub report: &'a Report,
    pub report_url: Option<&'a str>,
}

impl Renderer<'_> {
    pub fn review_body(&self) -> String {
        format!(
            "Diff Deputy's comments on {}.\n\n{}",
            short_commit(&self.report.head),
            hide(self.features, "review")
        )
    }

    pub fn inline(&self, finding: &Finding) -> InlineComment {
        let features = self.features;
        let spans_lines = finding.end_line > finding.line;
        let fence = suggestion_fence(features, finding.end_line - finding.line)
            .filter(|_| finding.applicable);
        let lines = if spans_lines && !features.ranges {
            format!(" · lines {} to {}", finding.line, finding.end_line)
        } else {
            String::new()
        };
        InlineComment {
            path: finding.path.clone(),
            old_path: finding
                .old_path
                .clone()
                .unwrap_or_else(|| finding.path.clone()),
            span: finding.span.unwrap_or_default(),
            side: finding.side,
            first_line: finding.line,
            last_line: finding.end_line,
            body: format!(
                "{}{lines}\n\n{}\n\n{}",
                label(finding),
                self.explanation(finding, fence.as_deref()),
                hide(features, &format!("finding {}", finding.fingerprint))
            ),
        }
    }

    /// `refused` are inline findings that the forge would not take.
    pub fn summary(&self, refused: &[&Finding], posted: &Posted, marker: &str) -> String {
        self.page(
            "### Findings that have no place in the diff",
            refused,
            posted,
            marker,
        )
    }

    /// Findings that are not inline, and those in `spelled_out`, stand whole under `heading`.
    fn page(
        &self,
        heading: &str,
        spelled_out: &[&Finding],
        posted: &Posted,
        marker: &str,
    ) -> String {
        let report = self.report;
        let mut page = Page::new(self.features.longest_comment - marker.len());
        page.add(format!(
            "## Diff Deputy\n\n**{}.** {}",
            report.headline(),
            self.facts()
        ));
        page.add_list(
            "",
            report
                .warnings
                .iter()
                .map(|warning| format!("> - {}", one_line(warning))),
        );
        if report.outcome == Outcome::Failed {
            page.add("This change has **not** been reviewed. Once the cause is mended, write `#dd review` or push again.".to_owned());
        }
        page.add_prose(&report.summary.text);

        let is_inline = |finding: &&Finding| {
            finding.placement == Placement::Inline && !spelled_out.contains(finding)
        };
        let (inline, elsewhere): (Vec<&Finding>, Vec<&Finding>) =
            report.findings.iter().partition(is_inline);
        if !elsewhere.is_empty() {
            page.add(heading.to_owned());
        }
        for finding in elsewhere {
            page.add(format!(
                "{} · {}{}\n\n{}",
                label(finding),
                self.link(finding),
                self.state_of(finding),
                self.explanation(finding, None)
            ));
        }
        page.add_list(
            "### Inline comments",
            inline.iter().map(|finding| {
                format!(
                    "- {} · {}{}",
                    label(finding),
                    self.link(finding),
                    self.state_of(finding)
                )
            }),
        );
        let entries = report.ledger.iter().flat_map(|ledger| &ledger.entries);
        let mut earlier: Vec<&Entry> = entries
            .filter(|entry| {
                report
                    .findings
                    .iter()
                    .all(|finding| finding.fingerprint != entry.fingerprint)
            })
            .collect();
        earlier.sort_by_key(|entry| (entry.state != Life::Open, std::cmp::Reverse(entry.severity)));
        page.add_list(
            "### Earlier findings",
            earlier.into_iter().map(|entry| self.earlier(entry, posted)),
        );
        let requirements = report.requirements.iter().map(|requirement| {
            format!(
                "- **{}** · {} · {}",
                requirement.status,
                code_span(&requirement.source),
                one_line(&requirement.text)
            )
        });
        page.add_list("### Requirements", requirements);
        let tickets: Vec<String> = report
            .tickets
            .iter()
            .map(|ticket| format!("[{}]({})", code_span(&ticket.name), ticket.url))
            .collect();
        if !tickets.is_empty() {
            page.add(format!("Read for this review: {}.", tickets.join(", ")));
        }
        for (stage, what) in [
            (Stage::AlreadySaid, "on lines that were reviewed before"),
            (Stage::Learned, "like those that this team keeps declining"),
            (Stage::Cap, "beyond the limit of `review.max_comments`"),
        ] {
            if report.dropped_at(stage) > 0 {
                page.add(format!(
                    "Not posted: {} {what}.",
                    count_of(report.dropped_at(stage), "finding")
                ));
            }
        }
        let left_out = [FileOutcome::Failed, FileOutcome::Skipped]
            .into_iter()
            .flat_map(|status| {
                report
                    .files
                    .iter()
                    .filter(move |file| file.status == status)
            });
        page.add_list(
            "### Files not reviewed",
            left_out.map(|file| format!("- {}: {}", code_span(&file.path), one_line(&file.reason))),
        );
        page.finish(self.report_url, marker)
    }

    fn state_of(&self, finding: &Finding) -> String {
        let entry = self
            .report
            .ledger
            .as_ref()
            .and_then(|ledger| ledger.entry(&finding.fingerprint));
        entry
            .filter(|entry| entry.state != Life::Open)
            .map_or(String::new(), |entry| {
                format!(" · {}", entry.state.as_str())
            })
    }

    /// One without a comment of its own would be lost if its words were not kept here.
    fn earlier(&self, entry: &Entry, posted: &Posted) -> String {
        let commit = if entry.side == Side::Old {
            &self.report.base
        } else {
            &self.report.head
        };
        let place = if entry.state.is_over() || commit.is_empty() {
            code_span(&entry.path)
        } else {
            self.line_link(&entry.location(), commit, &entry.path, entry.line)
        };
        let words =
            if entry.state == Life::Open && !posted.findings.contains_key(&entry.fingerprint) {
                format!(": {}", one_line(&entry.description))
            } else {
                String::new()
            };
        format!(
            "- **{}** · {} · {} · {place}{words}",
            capitalised(entry.state.as_str()),
            entry.severity,
            one_line(&entry.bucket)
        )
    }

    fn facts(&self) -> String {
        let Report {
            summary,
            files,
            head,
            ..
        } = self.report;
        let commit = format!("Commit {}", short_commit(head));
        if files.is_empty() {
            return format!("{commit}.");
        }
        let usage = if self.report.usage.calls > 0 {
            format!(" · {}", self.report.usage)
        } else {
            String::new()
        };
        let reviewed = files
            .iter()
            .filter(|file| file.status == FileOutcome::Reviewed)
            .count();
        format!(
            "{commit}, {reviewed} of {} reviewed.\n\n{} changed · size {} · about {} to review{usage}",
            count_of(files.len(), "file"),
            count_of(summary.changed_lines as usize, "line"),
            summary.size,
            count_of(summary.review_minutes as usize, "minute"),
        )
    }

    fn explanation(&self, finding: &Finding, suggestion: Option<&str>) -> String {
        let link = |cited: &Evidence| {
            self.line_link(
                &cited.to_string(),
                &self.report.head,
                &cited.path,
                cited.line,
            )
        };
        let mut text = claim_and_fix(finding, suggestion);
        let evidence = &finding.evidence[..finding.evidence.len().min(MOST_EVIDENCE)];
        for (label, places) in [
            ("The same mistake is at", &finding.also_at[..]),
            ("Evidence", evidence),
        ] {
            if !places.is_empty() {
                let links: Vec<String> = places.iter().map(link).collect();
                text += &format!("\n\n{label}: {}", links.join(", "));
            }
        }
        text
    }

    fn link(&self, finding: &Finding) -> String {
        let (commit, path) = match finding.side {
            Side::New => (&self.report.head, &finding.path),
            Side::Old => (
                &self.report.base,
                finding.old_path.as_ref().unwrap_or(&finding.path),
            ),
        };
        self.line_link(&finding.location(), commit, path, finding.line)
    }

    fn line_link(&self, text: &str, commit: &str, path: &str, line: u32) -> String {
        self.home.map_or(code_span(text), |(forge, pull)| {
            format!(
                "[{}]({})",
                code_span(text),
                forge.line_link(pull, commit, path, line)
            )
        })
    }
}

/// For a fix of the commented line and this many above it. `None` if the forge cannot offer that.
fn suggestion_fence(features: Features, above: u32) -> Option<String> {
    match features.suggestions {
        _ if above > 0 && !features.ranges || above > MOST_SUGGESTED_LINES => None,
        Suggestions::None => None,
        Suggestions::OfTheAnchor => Some("suggestion".to_owned()),
        Suggestions::Counted => Some(format!("suggestion:-{above}+0")),
    }
}

fn label(finding: &Finding) -> String {
    format!(
        "**{}** · {}",
        capitalised(&finding.severity.to_string()),
        one_line(&shorten(&finding.bucket, 60))
    )
}

fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// `suggestion` is the fence that offers the fix for one click.
fn claim_and_fix(finding: &Finding, suggestion: Option<&str>) -> String {
    let description = prose(&shorten(&finding.description, LONGEST_DESCRIPTION));
    let fix = &finding.corrective_code;
    if fix.is_empty() {
        return description;
    }
    let is_exact = fix.len() <= LONGEST_FIX && passes_unchanged(fix);
    let plain = Some(extension(&finding.path)).filter(|name| {
        name.chars().all(|c| c.is_ascii_alphanumeric()) && !name.starts_with("suggestion")
    });
    let language = suggestion
        .filter(|_| is_exact)
        .or(plain)
        .unwrap_or_default();
    format!(
        "{description}\n\n{}",
        code_block(language, &shorten(fix, LONGEST_FIX))
    )
}

fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
