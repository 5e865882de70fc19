//! The benchmarks of the context engine. docs/performance.md has their method and figures.

#[path = "../copies.rs"]
mod copies;
mod quality;
mod speed;

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use copies::{Result, copy_of, git};
use serde_json::Value;
use wait4::Wait4;

const USAGE: &str = "usage: cargo bench -p deputy --bench context -- recall|locate CASES.jsonl REPOS, or: speed|scale REPOS";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["recall", cases, repos] => quality::recall(&read_cases(cases)?, Path::new(repos)),
        ["locate", cases, repos] => quality::locate(&read_cases(cases)?, Path::new(repos)),
        ["speed", repos] => speed::cold_and_warm(Path::new(repos)),
        ["scale", repos] => speed::scale(Path::new(repos)),
        _ => Err(USAGE.into()),
    }
}

fn read_cases(path: &str) -> Result<Vec<Value>> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    text.lines()
        .map(|line| Ok(serde_json::from_str(line)?))
        .collect()
}

struct Run {
    json: Value,
    /// With git's.
    cpu_seconds: f64,
    wall_seconds: f64,
    peak_megabytes: u64,
}

/// Runs `deputy` with a code cache of its own and the usual models. A warning fails the benchmark.
fn deputy(cache: &Path, repo: &Path, arguments: &[&str]) -> Result<Run> {
    let models = std::env::home_dir()
        .ok_or("no home folder")?
        .join(".cache/deputy/models");
    std::fs::create_dir_all(&models)?;
    if !cache.join("models").exists() {
        std::os::unix::fs::symlink(models, cache.join("models"))?;
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_deputy"));
    command
        .args([
            arguments[0],
            "--format",
            "json",
            "--config",
            "/dev/null",
            "--repo",
        ])
        .arg(repo)
        .args(&arguments[1..])
        .env("DEPUTY_CACHE__DIR", cache);
    let started = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut output = String::new();
    child
        .stdout
        .take()
        .ok_or("no output")?
        .read_to_string(&mut output)?;
    let usage = child.wait4()?.rusage;
    let json: Value = serde_json::from_str(&output)?;
    if let Some(warning) = json["warnings"].get(0) {
        return Err(warning.to_string().into());
    }
    Ok(Run {
        json,
        cpu_seconds: (usage.utime + usage.stime).as_secs_f64(),
        wall_seconds: started.elapsed().as_secs_f64(),
        peak_megabytes: usage.maxrss >> 20,
    })
}
