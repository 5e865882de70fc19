//! How much of the right code is found.

use std::path::Path;

use serde_json::Value;

use crate::{Result, copy_of, deputy, git};

/// Where the reports of the locating cases are.
const REPORTS: (&str, &str) = (
    "aorwall/moatless-tools",
    "cadb99be:benchmark/data/princeton-nlp-SWE-bench_Lite-test.json",
);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn recall(cases: &[Value], repos: &Path) -> Result<()> {
    let cache = tempfile::tempdir()?;
    for sources in ["graph,lexical,semantic", "graph", "lexical", "semantic"] {
        let (mut shown, mut needed) = (0, 0);
        for case in cases {
            let arguments = [
                "context",
                "--base",
                text(&case["base"]),
                "--head",
                text(&case["head"]),
                "--budget",
                "8000",
                "--sources",
                sources,
            ];
            let context = deputy(
                cache.path(),
                &copy_of(repos, text(&case["repo"]))?,
                &arguments,
            )?
            .json;
            for need in items(&case["needed"]) {
                let shows = |chunk: &Value| {
                    chunk["path"] == need["path"]
                        && (chunk["start_line"].as_u64()..=chunk["end_line"].as_u64())
                            .contains(&need["line"].as_u64())
                };
                needed += 1;
                if items(&context["chunks"]).iter().any(shows) {
                    shown += 1;
                } else if sources.contains(',') {
                    eprintln!(
                        "missed in {} at {:.8}: {need}",
                        text(&case["repo"]),
                        text(&case["head"])
                    );
                }
            }
        }
        println!(
            "{sources}: {shown} of {needed} needed lines, {:.1}%",
            100.0 * f64::from(shown) / f64::from(needed)
        );
    }
    Ok(())
}

pub fn locate(cases: &[Value], repos: &Path) -> Result<()> {
    let cache = tempfile::tempdir()?;
    let reports: Value =
        serde_json::from_str(&git(&copy_of(repos, REPORTS.0)?, &["show", REPORTS.1])?)?;
    let mut ranks = Vec::new();
    for case in cases {
        let report = items(&reports)
            .iter()
            .find(|report| report["instance_id"] == case["id"])
            .ok_or("a case has no report")?;
        let arguments = [
            "search",
            "--head",
            text(&case["base"]),
            "--",
            text(&report["problem_statement"]),
        ];
        let ranked = deputy(
            cache.path(),
            &copy_of(repos, text(&case["repo"]))?,
            &arguments,
        )?
        .json;
        ranks.push(
            items(&ranked["files"])
                .iter()
                .position(|file| items(&case["gold_files"]).contains(&file["path"])),
        );
    }
    for top in [1, 5, 10] {
        let found = ranks.iter().flatten().filter(|rank| **rank < top).count();
        println!(
            "in the first {top}: {found} of {}, {:.0}%",
            ranks.len(),
            100.0 * found as f64 / ranks.len() as f64
        );
    }
    Ok(())
}
