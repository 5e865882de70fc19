//! `deputy review`

use std::path::PathBuf;

use deputy_core::finding::Severity;
use deputy_core::report::Report;
use deputy_core::sarif::{self, SarifResult};
use deputy_core::settings::Settings;
use deputy_git::Repository;
use deputy_review::{Engine, Progress, Request, Subject};

use crate::arguments::Review;
use crate::ci::Job;
use crate::failure::{Exit, Failure};
use crate::hosted::{Target, token_variable};
use crate::terminal::{self, Activity};
use crate::{local, output};

pub async fn run(settings: &Settings, mut arguments: Review) -> Result<Exit, Failure> {
    let engine = local::engine(settings)?;
    let sarif = read_sarif(&arguments.sarif)?.into();
    let job = Job::detect();
    let target = find_target(settings, &mut arguments, job.as_ref())?;
    let is_audit =
        target.is_none() && !arguments.paths.is_empty() && arguments.change.base.is_none();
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
    let (subject, state) = match &target {
        Some(target) => target
            .fetch(settings, arguments.post)
            .await
            .map(|(subject, state)| (subject, Some(state)))?,
        None => {
            let subject = local::subject(settings, &arguments.change).await?;
            // Anyone may be able to read a job's log.
            let tickets = local::tickets(
                settings,
                &subject,
                arguments.change.head.as_deref(),
                job.is_some(),
            )
            .await?;
            (Subject { tickets, ..subject }, None)
        }
    };
    // Whoever names a pull request has asked for its review.
    let unasked = state.as_ref().filter(|_| arguments.url.is_none());
    if let Some(reason) =
        unasked.and_then(|state| subject.settings.values.reason_to_skip(state.facts()))
    {
        terminal::print_warning(&format!("not reviewed, because {reason}"));
        return Ok(Exit::Done);
    }
    let request = Request {
        paths: arguments.paths,
        is_full: arguments.focus.is_some(),
        focus: arguments.focus.unwrap_or_default(),
        is_audit,
        ..Request::default()
    };
    let report = review(
        &engine,
        Subject {
            request,
            sarif,
            ..subject
        },
    )
    .await?;

    // Printed first, so that a forge's refusal loses nothing.
    output::print(
        &report,
        arguments.format,
        target
            .as_ref()
            .map(|target| (target.forge.as_ref(), &target.pull)),
    )?;
    if let (true, Some(target), Some(state)) = (arguments.post, &target, &state) {
        target.post(state, &report).await?;
    }
    Ok(exit_for(&report, arguments.fail_on))
}

pub fn exit_for(report: &Report, fail_on: Option<Severity>) -> Exit {
    // A job that is run again must not pass because its findings were posted the first time.
    let open = report
        .ledger
        .iter()
        .flat_map(|ledger| ledger.open())
        .map(|entry| entry.severity);
    let worst = report
        .findings
        .iter()
        .map(|finding| finding.severity)
        .chain(open)
        .max();
    match (
        report.failures.is_empty(),
        fail_on.is_some() && worst >= fail_on,
    ) {
        (false, _) => Exit::PartFailed,
        (true, true) => Exit::Findings,
        (true, false) => Exit::Done,
    }
}

/// `None` for a local change. A CI job without a token reviews its own checkout.
fn find_target(
    settings: &Settings,
    arguments: &mut Review,
    job: Option<&Job>,
) -> Result<Option<Target>, Failure> {
    if let Some(url) = &arguments.url {
        let unknown = || {
            Failure::wrong_call(
                "that is not the address of a pull request on a forge that has credentials here. Add [forges.NAME] with its `url` and a `token`; for the hosted ones, GITHUB_TOKEN, GITLAB_TOKEN or BITBUCKET_TOKEN is enough",
            )
        };
        return Target::find(settings, url, job)?
            .ok_or_else(unknown)
            .map(Some);
    }
    let change = &mut arguments.change;
    let is_chosen = change.base.is_some() || change.head.is_some() || !arguments.paths.is_empty();
    let Some((job, url)) = job
        .filter(|_| !is_chosen)
        .and_then(|job| Some((job, job.pull_url.as_ref()?)))
    else {
        return match arguments.post {
            true => Err(Failure::wrong_call(
                "--post needs a pull request. Give its address, or run this in a CI job for one",
            )),
            false => Ok(None),
        };
    };
    let target = Target::find(settings, url, Some(job))?;
    match (&target, arguments.post, &job.target_branch) {
        (None, true, _) => {
            return Err(Failure::wrong_call(format!(
                "--post needs a token that may comment. Set {} for this job",
                token_variable(job.kind)
            )));
        }
        (None, false, Some(branch)) => {
            let completed = Repository::open(&change.repo)?.complete_checkout(branch);
            let base = completed.map_err(|error| {
                Failure::of_part(format!(
                    "{error}. Check out the whole history, or set {} for this job",
                    token_variable(job.kind)
                ))
            })?;
            (change.base, change.head) = (Some(base), Some("HEAD".to_owned()));
        }
        _ => {}
    }
    Ok(target)
}

pub async fn review(engine: &Engine, subject: Subject) -> Result<Report, Failure> {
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
    Ok(engine.review(subject, &show).await?)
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
