//! A report for a terminal.

use deputy_core::diff::Side;
use deputy_core::finding::{Finding, Severity};
use deputy_core::report::{FileOutcome, Outcome, Report};
use deputy_core::text::count_of;

use crate::terminal::{BOLD, DIM, GREEN, RED, YELLOW, harmless};

const WIDTH: usize = 100;

pub fn as_text(report: &Report) -> String {
    let mut blocks = vec![wrapped(&report.summary.text, "")];
    blocks.extend(report.findings.iter().map(finding_as_text));

    blocks.push(
        report
            .requirements
            .iter()
            .map(|requirement| {
                format!(
                    "{BOLD}{}{BOLD:#} {}\n",
                    requirement.status,
                    harmless(&format!("{}: {}", requirement.source, requirement.text))
                )
            })
            .collect(),
    );

    let left_out = report
        .files
        .iter()
        .filter(|file| file.status != FileOutcome::Reviewed);
    blocks.push(
        left_out
            .map(|file| {
                format!(
                    "{DIM}Not reviewed:{DIM:#} {} ({})\n",
                    harmless(&file.path),
                    file.reason
                )
            })
            .collect(),
    );
    blocks.push(
        report
            .warnings
            .iter()
            .map(|warning| format!("{YELLOW}warning:{YELLOW:#} {}\n", harmless(warning)))
            .collect(),
    );

    let colour = match report.outcome {
        Outcome::Complete => GREEN.bold(),
        Outcome::Partial => YELLOW,
        Outcome::Failed => RED,
    };
    let (summary, usage) = (&report.summary, &report.usage);
    let mut facts = vec![
        format!(
            "{} in {}",
            count_of(summary.changed_lines as usize, "changed line"),
            count_of(report.files.len(), "file")
        ),
        format!("size {}", summary.size),
        format!(
            "about {} to review",
            count_of(summary.review_minutes as usize, "minute")
        ),
    ];
    if usage.calls > 0 {
        facts.push(usage.to_string());
    }
    if !report.dropped.is_empty() {
        facts.push(format!(
            "{} dropped (--format json says why)",
            count_of(report.dropped.len(), "finding")
        ));
    }
    blocks.push(format!(
        "{colour}{}.{colour:#}\n{DIM}{}{DIM:#}",
        report.headline(),
        facts.join(" · ")
    ));
    blocks
        .iter()
        .map(|block| block.trim_end())
        .filter(|block| !block.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn finding_as_text(finding: &Finding) -> String {
    let colour = if finding.severity >= Severity::High {
        RED
    } else {
        YELLOW
    };
    let side = if finding.side == Side::Old {
        " (removed)"
    } else {
        ""
    };
    let evidence: String = [("also at", &finding.also_at), ("see", &finding.evidence)]
        .into_iter()
        .flat_map(|(label, places)| {
            places.iter().map(move |place| {
                format!("  {DIM}{label} {}{DIM:#}\n", harmless(&place.to_string()))
            })
        })
        .collect();
    let fix: String = harmless(&finding.corrective_code)
        .lines()
        .map(|line| format!("  {GREEN}+ {line}{GREEN:#}\n"))
        .collect();
    format!(
        "{BOLD}{}{BOLD:#}{side} {colour}{}{colour:#} {DIM}{} · confidence {:.2}{DIM:#}\n{}\n{fix}{evidence}",
        harmless(&finding.location()),
        finding.severity,
        harmless(&finding.bucket),
        finding.confidence,
        wrapped(&finding.description, "  "),
    )
}

fn wrapped(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&harmless(text), options)
}
