//! The copies of public repositories that benchmarks run on.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn copy_of(repos: &Path, name: &str) -> Result<PathBuf> {
    let path = repos.join(name.replace('/', "+")).join("repo");
    if path.exists() {
        Ok(path)
    } else {
        Err(format!("{} is missing; clone {name} there", path.display()).into())
    }
}

pub fn git(repo: &Path, arguments: &[&str]) -> Result<String> {
    let identity = [
        "-c",
        "user.name=bench",
        "-c",
        "user.email=bench@example.com",
    ];
    let output = Command::new("git")
        .current_dir(repo)
        .args(identity)
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()?;
    if output.status.success() {
        Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
    } else {
        Err(format!("git {arguments:?} failed").into())
    }
}
