//! What a review costs, and how often the static checks raise an alarm. docs/performance.md has the method and figures.

use std::path::Path;
use std::process::Command;

use deputy_testkit::model::{Reply, ScriptedModel, comment};
use serde_json::Value;

#[path = "../copies.rs"]
mod copies;
use copies::{Result, copy_of, git};

const USAGE: &str =
    "usage: cargo bench -p deputy --bench review -- cost REPOS, or: alarms REPOS OWNER/NAME...";
const COMMIT: &str = "c34d6e81";
const MOST_BILLED_TOKENS: usize = 60_000;
const COMMITS: usize = 200;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cost", repos] => cost(&copy_of(Path::new(repos), "pallets/flask")?),
        ["alarms", repos, names @ ..] if !names.is_empty() => names
            .iter()
            .try_for_each(|name| alarms(name, &copy_of(Path::new(repos), name)?)),
        _ => Err(USAGE.into()),
    }
}

/// Every agent writes notes of a usual length and reports a finding of its own.
fn cost(repo: &Path) -> Result<()> {
    for provider in ["anthropic", "openai", "openai-compatible"] {
        let model = ScriptedModel::new(|call| match call.step.split_once('/')? {
            (_, "review") => Some(Reply::Text(
                "A line of notes on what the change does. ".repeat(40),
            )),
            (agent, _) => Some(Reply::findings(&[comment(
                "src/flask/app.py",
                80 + agent.len() as u32,
                &format!("{agent}: {}", format!("{agent} fault. ").repeat(20)),
            )])),
        });
        let report = review(
            repo,
            COMMIT,
            &format!("{}provider = '{provider}'", model.settings()),
            tempfile::tempdir()?.path(),
        )?;
        let calls = model.calls();
        if report["outcome"] != "complete"
            || model
                .calls_to("verify")
                .iter()
                .map(|call| call.shown_comments().len())
                .sum::<usize>()
                != 7
        {
            return Err(format!("not every agent's finding was verified: {report:#}").into());
        }
        let (sent, cached) = calls.iter().fold((0, 0), |(sent, cached), call| {
            (sent + call.tokens, cached + call.cached_tokens)
        });
        let billed = sent - cached + cached / 10;
        println!(
            "{provider}: {} calls, {sent} tokens sent, {cached} cached, {billed} billed, {} a changed line",
            calls.len(),
            billed as u64
                / report["summary"]["changed_lines"]
                    .as_u64()
                    .ok_or("no size")?
        );
        if billed > MOST_BILLED_TOKENS {
            return Err(format!("more than {MOST_BILLED_TOKENS} tokens were billed").into());
        }
    }
    Ok(())
}

/// Prints each alarm, because only a reader can tell which are false.
fn alarms(name: &str, repo: &Path) -> Result<()> {
    let (cache, mut count) = (tempfile::tempdir()?, 0);
    let commits = git(
        repo,
        &[
            "rev-list",
            "--no-merges",
            "--min-parents=1",
            &format!("--max-count={COMMITS}"),
            "HEAD",
        ],
    )?;
    for commit in commits.lines() {
        let report = review(repo, commit, "", cache.path())?;
        for finding in report["findings"].as_array().into_iter().flatten() {
            println!(
                "{name} {} {}:{} {} {}",
                &commit[..10],
                finding["path"],
                finding["line"],
                finding["bucket"],
                finding["description"]
            );
            count += 1;
        }
    }
    println!(
        "{name} at {}: {count} alarms in {} commits",
        &commits[..10],
        commits.lines().count()
    );
    Ok(())
}

fn review(repo: &Path, commit: &str, settings: &str, cache: &Path) -> Result<Value> {
    let file = cache.join("settings.toml");
    std::fs::write(&file, settings)?;
    let output = Command::new(env!("CARGO_BIN_EXE_deputy"))
        .args([
            "review",
            "--format",
            "json",
            "--base",
            &format!("{commit}^"),
            "--head",
            commit,
            "--repo",
        ])
        .arg(repo)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .envs([
            ("DEPUTY_CONFIG", file.as_path()),
            ("DEPUTY_CACHE__DIR", cache),
        ])
        .env("DEPUTY_EMBEDDINGS__MODEL", "none")
        .output()?;
    serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("{commit}: {}", String::from_utf8_lossy(&output.stderr)).into())
}
