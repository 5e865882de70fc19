//! A report as SARIF 2.1.0.

use std::collections::BTreeSet;

use deputy_core::diff::Side;
use deputy_core::finding::{Finding, Severity};
use deputy_core::report::Report;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

pub fn as_sarif(report: &Report) -> Value {
    let rules: BTreeSet<&str> = report.findings.iter().map(rule).collect();
    let notifications = report
        .warnings
        .iter()
        .map(|warning| json!({ "level": "warning", "message": { "text": warning } }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "Diff Deputy", "version": env!("CARGO_PKG_VERSION"), "rules": rules.iter().map(|id| json!({ "id": id })).collect::<Vec<_>>() } },
            // Without this, a failed review would read as a clean one.
            "invocations": [{ "executionSuccessful": report.failures.is_empty(), "toolExecutionNotifications": notifications.collect::<Vec<_>>() }],
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
            "properties": { "outcome": report.outcome },
        }],
    })
}

fn rule(finding: &Finding) -> &str {
    finding.agents.first().map_or("review", String::as_str)
}

fn result(finding: &Finding) -> Value {
    let level = match finding.severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low => "note",
    };
    // SARIF speaks of the head alone, so a removed line is shown where it was.
    let (first, last) = match finding.side {
        Side::New => (finding.line, finding.end_line),
        Side::Old => finding
            .span
            .map_or((1, 1), |[first, _]| (first.new.max(1), first.new.max(1))),
    };
    let evidence = finding
        .evidence
        .iter()
        .map(|cited| location(&cited.path, cited.line, cited.end_line));
    let repeats = finding.also_at.iter().map(|place| {
        let mut related = location(&place.path, place.line, place.end_line);
        related["message"] = json!({ "text": "The same mistake" });
        related
    });
    let mut result = json!({
        "ruleId": rule(finding),
        "level": level,
        "message": { "text": finding.description },
        "locations": [location(&finding.path, first, last)],
        "relatedLocations": repeats.chain(evidence).collect::<Vec<_>>(),
        "partialFingerprints": { "deputy/v1": finding.fingerprint },
        "properties": { "severity": finding.severity, "confidence": finding.confidence, "bucket": finding.bucket, "side": finding.side },
    });
    if finding.applicable {
        let replacement = json!({ "deletedRegion": { "startLine": first, "endLine": last }, "insertedContent": { "text": finding.corrective_code } });
        result["fixes"] = json!([{ "artifactChanges": [{ "artifactLocation": artifact(&finding.path), "replacements": [replacement] }] }]);
    }
    result
}

fn location(path: &str, first: u32, last: u32) -> Value {
    json!({ "physicalLocation": { "artifactLocation": artifact(path), "region": { "startLine": first, "endLine": last } } })
}

fn artifact(path: &str) -> Value {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    json!({ "uri": utf8_percent_encode(path, ESCAPED).to_string() })
}
