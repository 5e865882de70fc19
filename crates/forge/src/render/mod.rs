//! The wording of everything that we post.

mod filter;

use deputy_core::diff::Side;
use deputy_core::file_kind::extension;
use deputy_core::finding::{Evidence, Finding, Placement, Stage};
use deputy_core::report::{FileOutcome, Outcome, Report};
use deputy_core::text::{count_of, shorten};
use filter::{code_block, code_span, one_line, passes_unchanged, prose};

use crate::markers::{ReviewedHead, finding_marker};
use crate::{Forge, InlineComment, PullRef};

/// Escaping can make text five times as long, and it must still fit one comment.
const LONGEST_DESCRIPTION: usize = 4000;
const LONGEST_FIX: usize = 6000;
const MOST_EVIDENCE: usize = 8;

pub(crate) struct Renderer<'a> {
    pub forge: &'a dyn Forge,
    pub pull: &'a PullRef,
    pub report: &'a Report,
    pub report_url: Option<&'a str>,
}

impl Renderer<'_> {
    pub fn review_body(&self) -> String {
        format!(
            "Diff Deputy's comments on {}.",
            short_commit(&self.report.head)
        )
    }

    pub fn inline(&self, finding: &Finding) -> InlineComment {
        let features = self.forge.features();
        let spans_lines = finding.end_line > finding.line;
        let one_click =
            features.suggestions && finding.applicable && (features.ranges || !spans_lines);
        let lines = if spans_lines && !features.ranges {
            format!(" · lines {} to {}", finding.line, finding.end_line)
        } else {
            String::new()
        };
        InlineComment {
            path: finding.path.clone(),
            side: finding.side,
            first_line: finding.line,
            last_line: finding.end_line,
            body: format!(
                "{}{lines}\n\n{}\n\n{}",
                label(finding),
                self.explanation(finding, one_click),
                finding_marker(&finding.fingerprint)
            ),
        }
    }

    /// `refused` are inline findings that the forge would not take.
    pub fn summary(&self, refused: &[&Finding], reviewed: &ReviewedHead) -> String {
        let report = self.report;
        let mut page = Page::new(self.forge.features().longest_comment);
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
            page.add("This change has **not** been reviewed. Once the cause is mended, push again or reopen the pull request.".to_owned());
        }
        page.add_prose(&report.summary.text);

        let is_inline = |finding: &&Finding| {
            finding.placement == Placement::Inline && !refused.contains(finding)
        };
        let (inline, elsewhere): (Vec<&Finding>, Vec<&Finding>) =
            report.findings.iter().partition(is_inline);
        if !elsewhere.is_empty() {
            page.add("### Findings that have no place in the diff".to_owned());
        }
        for finding in elsewhere {
            page.add(format!(
                "{} · {}\n\n{}",
                label(finding),
                self.link(finding),
                self.explanation(finding, false)
            ));
        }
        page.add_list(
            "### Inline comments",
            inline
                .iter()
                .map(|finding| format!("- {} · {}", label(finding), self.link(finding))),
        );
        for (stage, what) in [
            (
                Stage::AlreadySaid,
                "on lines that we have already commented on",
            ),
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
        page.finish(self.report_url, &reviewed.marker())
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

    fn explanation(&self, finding: &Finding, one_click: bool) -> String {
        let link = |cited: &Evidence| {
            format!(
                "[{}]({})",
                code_span(&cited.to_string()),
                self.forge
                    .line_link(self.pull, &self.report.head, &cited.path, cited.line)
            )
        };
        let links: Vec<String> = finding
            .evidence
            .iter()
            .take(MOST_EVIDENCE)
            .map(link)
            .collect();
        let text = claim_and_fix(finding, one_click);
        if links.is_empty() {
            text
        } else {
            format!("{text}\n\nEvidence: {}", links.join(", "))
        }
    }

    fn link(&self, finding: &Finding) -> String {
        let (commit, path) = match finding.side {
            Side::New => (&self.report.head, &finding.path),
            Side::Old => (
                &self.report.base,
                finding.old_path.as_ref().unwrap_or(&finding.path),
            ),
        };
        format!(
            "[{}]({})",
            code_span(&finding.location()),
            self.forge.line_link(self.pull, commit, path, finding.line)
        )
    }
}

fn label(finding: &Finding) -> String {
    let severity = finding.severity.to_string();
    format!(
        "**{}{}** · {}",
        severity[..1].to_uppercase(),
        &severity[1..],
        one_line(&shorten(&finding.bucket, 60))
    )
}

fn claim_and_fix(finding: &Finding, one_click: bool) -> String {
    let description = prose(&shorten(&finding.description, LONGEST_DESCRIPTION));
    let fix = &finding.corrective_code;
    if fix.is_empty() {
        return description;
    }
    let is_exact = fix.len() <= LONGEST_FIX && passes_unchanged(fix);
    let plain = Some(extension(&finding.path)).filter(|name| {
        name.chars().all(|c| c.is_ascii_alphanumeric()) && !name.starts_with("suggestion")
    });
    let language = if one_click && is_exact {
        "suggestion"
    } else {
        plain.unwrap_or_default()
    };
    format!(
        "{description}\n\n{}",
        code_block(language, &shorten(fix, LONGEST_FIX))
    )
}

fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// A comment built of whole blocks, so that a cut never falls inside one.
struct Page {
    text: String,
    room: usize,
    is_cut: bool,
}

impl Page {
    /// For the marker, and the note about a cut.
    const RESERVED: usize = 1000;

    fn new(limit: usize) -> Self {
        Self {
            text: String::new(),
            room: limit - Self::RESERVED,
            is_cut: false,
        }
    }

    fn add(&mut self, block: String) {
        self.push("\n\n", &block);
    }

    /// Takes at most a third of the page, which leaves room for what must be accounted for.
    fn add_prose(&mut self, text: &str) {
        let mut text = text;
        while prose(text).len() > self.room / 3 {
            let shorter = &text[..text.floor_char_boundary(text.len().min(self.room / 3) * 9 / 10)];
            let clean_end = ["\n", ". ", " "]
                .iter()
                .find_map(|end| shorter.rfind(end).filter(|at| *at > shorter.len() / 2));
            text = clean_end.map_or(shorter, |end| &shorter[..=end]);
            self.is_cut = true;
        }
        self.add(prose(text));
    }

    fn add_list(&mut self, heading: &str, items: impl Iterator<Item = String>) {
        for (index, item) in items.enumerate() {
            if index == 0 {
                self.add(format!("{heading}\n\n{item}").trim_start().to_owned());
            } else {
                self.push("\n", &item);
            }
        }
    }

    fn push(&mut self, separator: &str, block: &str) {
        if self.text.len() + separator.len() + block.len() > self.room {
            self.is_cut = true;
        } else if !block.is_empty() {
            self.text.extend([separator, block]);
        }
    }

    fn finish(self, whole: Option<&str>, marker: &str) -> String {
        let note = match (self.is_cut, whole) {
            (false, _) => String::new(),
            (true, Some(url)) => {
                format!("\n\n_This summary was cut to fit._ [Read the rest]({url}).")
            }
            (true, None) => "\n\n_This summary was cut to fit._".to_owned(),
        };
        format!("{}{note}\n\n{marker}", self.text.trim_start())
    }
}
