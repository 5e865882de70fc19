//! `deputy review`

use std::path::PathBuf;

use deputy_core::diff::Side;
use deputy_core::finding::{Finding, Severity};
use deputy_core::report::{FileOutcome, Outcome, Report};
use deputy_core::sarif::{self, SarifResult};
use deputy_core::settings::Settings;
use deputy_core::text::count_of;
use deputy_review::{Progress, Request, Subject};

use crate::arguments::{Format, Review};
use crate::failure::{Exit, Failure};
use crate::local;
use crate::terminal::{self, Activity, BOLD, DIM, GREEN, RED, YELLOW, harmless};

const WIDTH: usize = 100;

pub async fn run(settings: &Settings, mut arguments: Review) -> Result<Exit, Failure> {
    let engine = local::engine(settings)?;
    let sarif = read_sarif(&arguments.sarif)?;
    let is_audit = !arguments.paths.is_empty() && arguments.change.base.is_none();
    if is_audit {
        arguments.change.base = Some(
            arguments
                .change
                .head
                .as_deref()
                .unwrap_or("HEAD")
                .to_owned(),
        );
    }
    let subject = Subject {
        request: Request {
            paths: arguments.paths,
            focus: arguments.focus.unwrap_or_default(),
            is_audit,
            ..Request::default()
        },
        sarif: sarif.into(),
        ..local::subject(settings, &arguments.change).await?
    };
    let activity = Activity::start();
    let show = |progress: Progress| match progress {
        Progress::GatheringContext => {
            activity.say("Reading the change and the code around it".to_owned())
        }
        Progress::Reviewing { total: 0, .. } => {}
        Progress::Reviewing { done, total } => {
            activity.say(format!("Reviewing: {done} of {total} passes done"))
        }
        Progress::Blending => activity.say("Checking the findings".to_owned()),
    };
    let report = engine.review(subject, &show).await?;
    drop(activity);

    match arguments.format {
        Format::Json => terminal::print_json(&report)?,
        Format::Text => terminal::print(&as_text(&report))?,
    }
    let is_severe = |finding: &Finding| {
        arguments
            .fail_on
            .is_some_and(|least| finding.severity >= least)
    };
    Ok(
        match (
            report.failures.is_empty(),
            report.findings.iter().any(is_severe),
        ) {
            (false, _) => Exit::PartFailed,
            (true, true) => Exit::Findings,
            (true, false) => Exit::Done,
        },
    )
}

fn read_sarif(files: &[PathBuf]) -> Result<Vec<SarifResult>, Failure> {
    let mut results = Vec::new();
    for file in files {
        let read = std::fs::read(file)
            .map_err(|error| format!("{error}. Check the path"))
            .and_then(|bytes| sarif::parse(&bytes));
        results.extend(read.map_err(|why| {
            Failure::wrong_call(format!("--sarif {} cannot be used: {why}", file.display()))
        })?);
    }
    Ok(results)
}

fn as_text(report: &Report) -> String {
    let mut blocks = vec![wrapped(&report.summary.text, "")];
    blocks.extend(report.findings.iter().map(finding_as_text));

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
    let evidence: String = finding
        .evidence
        .iter()
        .map(|cited| format!("  {DIM}see {}{DIM:#}\n", harmless(&cited.to_string())))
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
