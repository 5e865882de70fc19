//! `deputy eval` and `deputy eval mine`

use std::path::Path;
use std::sync::Arc;

use deputy_core::settings::{DEFAULT_ROLE, Settings};
use deputy_core::text::count_of;
use deputy_eval::ports::{self, Version};
use deputy_eval::{Case, Evaluation, Mining, sample};
use deputy_git::Repository;
use futures::{StreamExt, stream};

use crate::arguments::{Eval, EvalCommand, Format, Mine, PortVersion};
use crate::failure::{Exit, Failure};
use crate::local;
use crate::terminal::{self, Activity, harmless};

const SCREENED_AT_ONCE: usize = 8;

pub async fn run(settings: &Settings, arguments: Eval) -> Result<Exit, Failure> {
    if let Some(EvalCommand::Mine(arguments)) = arguments.command {
        return mine(settings, arguments).await;
    }
    let file = arguments.cases.unwrap_or_default();
    let unusable =
        |why: String| Failure::wrong_call(format!("{} cannot be used: {why}", file.display()));
    let bytes =
        std::fs::read(&file).map_err(|error| unusable(format!("{error}. Check the path")))?;
    let evaluation = Evaluation {
        engine: local::engine(settings)?,
        settings,
        repos: &arguments.repos.unwrap_or_default(),
        variants: arguments.variants,
        folder: arguments
            .out
            .unwrap_or_else(|| crate::settings::cache_folder().join("eval")),
        fresh: arguments.fresh,
        jobs: arguments.jobs.into(),
    };
    let (activity, count) = (Activity::start(), arguments.sample.map(usize::from));
    let say = |news: String| activity.say(harmless(&news));
    if let Some(cases) = ports::parse(&bytes) {
        let versions: Vec<Version> = arguments
            .versions
            .iter()
            .map(|version| {
                if *version == PortVersion::Faulty {
                    Version::Faulty
                } else {
                    Version::Corrected
                }
            })
            .collect();
        let results = evaluation
            .run_ports(&sample(cases.map_err(unusable)?, count), &versions, &say)
            .await?;
        return show(&results, results.are_whole(), arguments.format, activity);
    }
    let cases = sample(deputy_eval::parse_cases(&bytes).map_err(unusable)?, count);
    say(format!("Evaluating {}", count_of(cases.len(), "case")));
    let results = evaluation.run(&cases, &say).await?;
    show(&results, results.are_whole(), arguments.format, activity)
}

fn show(
    results: &(impl serde::Serialize + std::fmt::Display),
    are_whole: bool,
    format: Format,
    activity: Activity,
) -> Result<Exit, Failure> {
    drop(activity);
    match format {
        Format::Json => terminal::print_json(results)?,
        Format::Text => terminal::print(&harmless(&results.to_string()))?,
    }
    Ok(if are_whole {
        Exit::Done
    } else {
        Exit::PartFailed
    })
}

async fn mine(settings: &Settings, arguments: Mine) -> Result<Exit, Failure> {
    let engine = local::engine(settings)?;
    if arguments.screen && engine.models.for_role(DEFAULT_ROLE).is_none() {
        return Err(Failure::wrong_call(
            "--screen needs a model. Add [models.default] to the settings, or leave it out",
        ));
    }
    let repository = Arc::new(Repository::open(&arguments.repo)?);
    let mining = Mining {
        name: match arguments.name {
            Some(name) => name,
            None => name_of(Path::new(&repository.identity()?)),
        },
        head: repository.commit(&arguments.head)?,
        since: arguments.since,
        bugs: arguments.limit,
        clean: arguments.clean,
        max_lines: arguments.max_lines,
    };
    let activity = Activity::start();
    activity.say("Reading the history".to_owned());
    let own = Arc::clone(&repository);
    // A plain thread, because the runtime would wait for one of its own after Ctrl-C.
    let (done, mined) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || done.send(deputy_eval::mine(&own, &mining)));
    let mut cases = mined.await.map_err(Failure::of_part)??;

    let mut exit = Exit::Done;
    if arguments.screen {
        activity.say(format!("Screening {}", count_of(cases.len(), "case")));
        let screened = cases.iter().map(async |case| {
            (
                case.id.clone(),
                deputy_eval::screen(&engine, settings, &repository, case).await,
            )
        });
        let screened: Vec<(String, Result<Option<Case>, String>)> = stream::iter(screened)
            .buffered(SCREENED_AT_ONCE)
            .collect()
            .await;
        cases.clear();
        for (id, result) in screened {
            match result {
                Ok(case) => cases.extend(case),
                Err(why) => {
                    terminal::print_warning(&format!(
                        "{id} is left out, because the judge failed: {why}"
                    ));
                    exit = Exit::PartFailed;
                }
            }
        }
    }
    drop(activity);
    for case in &cases {
        terminal::print(&serde_json::to_string(case).map_err(Failure::of_part)?)?;
    }
    let clean = cases
        .iter()
        .filter(|case| case.expected.as_ref().is_some_and(Vec::is_empty))
        .count();
    anstream::eprintln!(
        "Found {} with bugs and {clean} clean.",
        count_of(cases.len() - clean, "case")
    );
    if cases.len() == clean && arguments.limit > 0 {
        terminal::print_warning(
            "no fix led to a clear case. Fetch the whole history, or raise --max-lines",
        );
    }
    Ok(exit)
}

/// The name under which `--repos` finds this git folder.
fn name_of(git_folder: &Path) -> String {
    let mut names = git_folder
        .iter()
        .rev()
        .map(|name| name.to_string_lossy())
        .skip_while(|name| name == ".git");
    match (names.next().unwrap_or_default(), names.next()) {
        (own, Some(outer)) if own == "repo" && outer.contains('+') => outer.replace('+', "/"),
        (own, _) => own.into_owned(),
    }
}
