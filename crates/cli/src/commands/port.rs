//! `deputy port`

use std::path::Path;

use deputy_core::file_kind::MAX_FILE_BYTES;
use deputy_core::settings::Settings;
use deputy_core::text::decode;
use deputy_review::Subject;
use deputy_syntax::Language;

use super::review::{exit_for, review};
use crate::arguments::Port;
use crate::failure::{Exit, Failure};
use crate::{local, output};

pub async fn run(settings: &Settings, arguments: Port) -> Result<Exit, Failure> {
    let ((from, source), (to, target)) = (read(&arguments.source)?, read(&arguments.target)?);
    if from == to {
        return Err(Failure::wrong_call(format!(
            "both files are in {from}. Give a source and its translation; `deputy review` reads other changes"
        )));
    }
    deputy_git::remove_abandoned_clones();
    let name = target.0.clone();
    let mut subject = Subject::of_port(source, target, settings).await?;
    // Whoever names two files wants them compared.
    subject.settings.values.review.ignore_paths.clear();
    let agent = subject
        .settings
        .values
        .agents
        .entry("port".to_owned())
        .or_default();
    (agent.enabled, agent.paths) = (None, None);

    let mut report = review(&local::engine(settings)?, subject).await?;
    let findings = report.findings.iter_mut().flat_map(|finding| {
        finding
            .evidence
            .iter_mut()
            .chain(&mut finding.also_at)
            .map(|cited| &mut cited.path)
            .chain([&mut finding.path])
    });
    for path in findings
        .chain(report.dropped.iter_mut().map(|dropped| &mut dropped.path))
        .chain(report.files.iter_mut().map(|file| &mut file.path))
    {
        *path = if *path == name {
            &arguments.target
        } else {
            &arguments.source
        }
        .display()
        .to_string();
    }
    output::print(&report, arguments.format, None)?;
    Ok(exit_for(&report, arguments.fail_on))
}

/// Its language, and its name with its content.
fn read(path: &Path) -> Result<(&'static str, (String, Vec<u8>)), Failure> {
    let unusable =
        |why: String| Failure::wrong_call(format!("{} cannot be compared: {why}", path.display()));
    if path.is_dir() {
        return Err(unusable(
            "it is a folder. Name one file; `deputy review` finds the ports in a whole change"
                .to_owned(),
        ));
    }
    let bytes =
        std::fs::read(path).map_err(|error| unusable(format!("{error}. Check the path")))?;
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let known = || {
        Language::all()
            .iter()
            .map(|language| language.name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let language = Language::of(&name)
        .ok_or_else(|| unusable(format!("its extension is not that of {}", known())))?;
    if bytes.len() as u64 > MAX_FILE_BYTES
        || decode(&bytes).is_none_or(|text| text.trim().is_empty())
    {
        return Err(unusable(format!(
            "it is empty, not text, or over {} MB. Check that it is the right file",
            MAX_FILE_BYTES >> 20
        )));
    }
    Ok((language.name, (name, bytes)))
}
