//! `deputy fix`

use std::io::{IsTerminal, Write};

use deputy_core::repair::Approach;
use deputy_core::settings::Settings;
use deputy_fix::{Fixer, Goal, Report};

use crate::arguments::{Fix, FixPath, Format};
use crate::failure::{Exit, Failure};
use crate::local;
use crate::terminal::{self, Activity, harmless};

pub async fn run(settings: &Settings, arguments: Fix) -> Result<Exit, Failure> {
    let report = Report {
        text: local::bug_report(&arguments.report)?,
        place: None,
    };
    if arguments.path == Some(FixPath::Dynamic) && !settings.sandbox.enabled {
        return Err(Failure::wrong_call(
            "the dynamic path runs code, and needs the sandbox. Set `enabled = true` in [sandbox]",
        ));
    }
    let approach = arguments.path.map(|path| {
        if path == FixPath::Static {
            Approach::Static
        } else {
            Approach::Dynamic
        }
    });
    let (subject, engine, activity) = (
        local::tree(settings, arguments.repo, arguments.head).await?,
        local::engine(settings)?,
        Activity::start(),
    );
    let fixer = Fixer {
        engine: &engine,
        settings,
        subject: &subject,
        progress: &|stage| activity.say(stage.to_owned()),
    };
    let deputy_fix::Fix { repair, patch, .. } =
        fixer.pursue(&report, Goal::Patch(approach)).await?;
    drop(activity);

    match &patch {
        _ if arguments.format == Format::Json => terminal::print_json(&repair)?,
        Some(_) if std::io::stdout().is_terminal() => terminal::print(&harmless(&repair.patch))?,
        Some(patch) => terminal::written(std::io::stdout().write_all(&patch.diff))?,
        None => {}
    }
    repair
        .failures
        .iter()
        .chain(&repair.warnings)
        .for_each(|warning| terminal::print_warning(warning));
    let patch = patch.ok_or_else(|| Failure::of_part(repair.account()))?;
    anstream::eprintln!(
        "{}",
        harmless(format!("{}\n{}", repair.explanation, repair.account()).trim())
    );
    if arguments.apply {
        patch.apply().map_err(|error| Failure::of_part(format!("the patch was not applied, and no file has changed: {error}. Apply it by hand, or run this again")))?;
        anstream::eprintln!("Applied to {}.", harmless(&repair.files.join(", ")));
    }
    Ok(if repair.failures.is_empty() {
        Exit::Done
    } else {
        Exit::PartFailed
    })
}
