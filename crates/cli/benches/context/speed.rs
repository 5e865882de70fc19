//! What finding it costs, as ratios within one run.

use std::path::Path;
use std::time::Instant;

use deputy_core::file_kind::{skip_by_content, skip_by_path};
use deputy_git::Repository;
use deputy_syntax::Language;

use crate::{Result, Run, copy_of, deputy, git};

const ROUNDS: usize = 3;

fn context(cache: &Path, repo: &Path, head: &str) -> Result<Run> {
    deputy(
        cache,
        repo,
        &["context", "--base", &format!("{head}^"), "--head", head],
    )
}

fn cold(repo: &Path, head: &str) -> Result<Run> {
    context(tempfile::tempdir()?.path(), repo, head)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The files that the index gives to tree-sitter.
fn sources(repo: &Path, commit: &str) -> Result<Vec<(&'static Language, String)>> {
    let repository = Repository::open(repo)?;
    let mut blobs = repository.blobs()?;
    let mut sources = Vec::new();
    for entry in repository
        .files(commit)?
        .iter()
        .filter(|entry| skip_by_path(&entry.path).is_none())
    {
        let Some(language) = Language::of(&entry.path) else {
            continue;
        };
        let text = blobs
            .read(&entry.blob)?
            .into_text()
            .filter(|text| skip_by_content(&entry.path, text.as_str()).is_none());
        sources.extend(text.map(|text| (language, text.as_str().to_owned())));
    }
    Ok(sources)
}

fn lines(sources: &[(&Language, String)]) -> usize {
    sources.iter().map(|(_, text)| text.lines().count()).sum()
}

/// The cache is filled at the commit before, so that both runs answer for a real change.
pub fn cold_and_warm(repos: &Path) -> Result<()> {
    let (repo, head) = (
        copy_of(repos, "ai-code-review-evaluation/cal.com-greptile")?,
        "7269aca1",
    );
    let sources = sources(&repo, head)?;
    cold(&repo, head)?;
    let (mut cold_ratios, mut warm_ratios) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        // One thread and no I/O, so the time that passes is CPU time.
        let started = Instant::now();
        sources
            .iter()
            .for_each(|(language, text)| drop(std::hint::black_box(language.parse(text))));
        let bare = started.elapsed().as_secs_f64();
        let cold = cold(&repo, head)?;
        let cache = tempfile::tempdir()?;
        context(cache.path(), &repo, &format!("{head}^"))?;
        let warm = context(cache.path(), &repo, head)?;
        println!(
            "bare parse {bare:.2} s; cold {:.2} s of CPU on {:.1} cores, {} MB; warm {:.2} s, with {} of {} files parsed",
            cold.cpu_seconds,
            cold.cpu_seconds / cold.wall_seconds,
            cold.peak_megabytes,
            warm.cpu_seconds,
            warm.json["index"]["parsed"],
            warm.json["index"]["files"],
        );
        cold_ratios.push(cold.cpu_seconds / bare);
        warm_ratios.push(warm.cpu_seconds / cold.cpu_seconds);
    }
    println!(
        "{} parsed lines: cold / bare parse {:.2}, warm / cold {:.3}",
        lines(&sources),
        median(cold_ratios),
        median(warm_ratios)
    );
    Ok(())
}

pub fn scale(repos: &Path) -> Result<()> {
    let (repo, head) = (copy_of(repos, "ansible/ansible")?, "4e8b240b");
    let small = tempfile::tempdir()?;
    let small_head = tenth(&repo, head, small.path())?;
    let (whole_lines, small_lines) = (
        lines(&sources(&repo, head)?),
        lines(&sources(small.path(), &small_head)?),
    );
    let mut ratios = Vec::new();
    for _ in 0..ROUNDS {
        let (whole, small) = (cold(&repo, head)?, cold(small.path(), &small_head)?);
        println!(
            "{whole_lines} parsed lines: {:.2} s of CPU, {} MB; {small_lines}: {:.2} s, {} MB",
            whole.cpu_seconds, whole.peak_megabytes, small.cpu_seconds, small.peak_megabytes
        );
        ratios.push(
            (whole.cpu_seconds / whole_lines as f64) / (small.cpu_seconds / small_lines as f64),
        );
    }
    println!("time per line, whole / tenth: {:.2}", median(ratios));
    Ok(())
}

/// A repository with the same change, and every tenth of the other files.
fn tenth(repo: &Path, head: &str, folder: &Path) -> Result<String> {
    git(
        folder,
        &[
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            &repo.canonicalize()?.to_string_lossy(),
            ".",
        ],
    )?;
    let base = format!("{head}^");
    let changed = git(
        folder,
        &["diff-tree", "-r", "-z", "--name-only", &base, head],
    )?;
    let all = git(folder, &["ls-tree", "-r", "-z", "--name-only", head])?;
    let is_dropped = |(at, path): &(usize, &str)| {
        at % 10 != 0 && !path.is_empty() && !changed.split('\0').any(|kept| kept == *path)
    };
    let dropped: Vec<&str> = all
        .split('\0')
        .enumerate()
        .filter(is_dropped)
        .map(|(_, path)| path)
        .collect();
    let mut parent = git(folder, &["rev-parse", &base])?;
    for commit in [&base, head] {
        git(folder, &["read-tree", commit])?;
        for batch in dropped.chunks(1000) {
            git(
                folder,
                &[&["update-index", "--force-remove", "--"], batch].concat(),
            )?;
        }
        parent = git(
            folder,
            &[
                "commit-tree",
                &git(folder, &["write-tree", "--missing-ok"])?,
                "-p",
                &parent,
                "-m",
                "A tenth",
            ],
        )?;
    }
    Ok(parent)
}
