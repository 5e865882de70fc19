//! What the commands that work on a local repository share.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use deputy_core::file_kind::extension;
use deputy_core::settings::Settings;
use deputy_core::text::decode;
use deputy_core::ticket::Tickets;
use deputy_git::Repository;
use deputy_http::Client;
use deputy_review::{Engine, Subject};
use deputy_tickets::{Reader, Trackers};

use crate::arguments::ChangeSelection;
use crate::failure::{Exit, Failure};

pub fn client(settings: &Settings) -> Result<Client, Failure> {
    Client::new(&settings.network).map_err(Failure::wrong_call)
}

pub fn engine(settings: &Settings) -> Result<Engine, Failure> {
    Ok(Engine::new(
        settings,
        &crate::settings::cache_folder(),
        &client(settings)?,
    ))
}

/// The commit messages stand in for a pull request's title and description.
pub async fn subject(settings: &Settings, selection: &ChangeSelection) -> Result<Subject, Failure> {
    deputy_git::remove_abandoned_clones();
    let mut repository = Repository::open(&selection.repo)?;
    let change = repository.local_change(selection.base.as_deref(), selection.head.as_deref())?;
    let messages = change.commit_messages.join("\n\n");
    let (title, description) = messages.split_once('\n').unwrap_or((&messages, ""));
    let subject = Subject::new(
        &Arc::new(repository),
        [change.merge_base, change.head],
        &change.settings_commit,
        settings,
    )
    .await?;
    Ok(Subject {
        title: if title.is_empty() {
            "Changes that are not committed yet"
        } else {
            title
        }
        .to_owned(),
        description: description.to_owned(),
        ..subject
    })
}

/// One revision or the working tree, with no change.
pub async fn tree(
    settings: &Settings,
    repo: PathBuf,
    head: Option<String>,
) -> Result<Subject, Failure> {
    let base = Some(head.clone().unwrap_or_else(|| "HEAD".to_owned()));
    let subject = subject(settings, &ChangeSelection { repo, base, head }).await?;
    Ok(Subject {
        merge_base: subject.head.clone(),
        ..subject
    })
}

/// The words themselves, or the text of standard input or of the one text file that they name.
pub fn bug_report(words: &[String]) -> Result<String, Failure> {
    let words = words.join(" ");
    let mut bytes = Vec::new();
    if words == "-" {
        std::io::stdin()
            .read_to_end(&mut bytes)
            .map_err(Failure::wrong_call)?;
    } else if matches!(extension(&words), "md" | "txt" | "log")
        && std::path::Path::new(&words).is_file()
    {
        bytes = std::fs::read(&words)
            .map_err(|error| Failure::wrong_call(format!("{words} cannot be read: {error}")))?;
    } else {
        bytes = words.into_bytes();
    }
    let report = decode(&bytes).ok_or_else(|| {
        Failure::wrong_call("the bug report is not text. Pipe in a description or a stack trace")
    })?;
    if report.trim().is_empty() {
        return Err(Failure::wrong_call(
            "the query is empty. Describe the bug, or pipe its report in and pass -",
        ));
    }
    Ok(report.into_owned())
}

/// Those that the commit messages and the branch name. `origin` says which repository this is.
pub async fn tickets(
    settings: &Settings,
    subject: &Subject,
    head: Option<&str>,
    is_public: bool,
) -> Result<Arc<Tickets>, Failure> {
    let (origin, branch) = (
        subject.repository.origin_name()?.unwrap_or_default(),
        subject.repository.current_branch()?.unwrap_or_default(),
    );
    let reader = Reader {
        forge: "",
        repository: &origin,
        is_public,
    };
    Ok(Arc::new(
        Trackers::new(settings, &client(settings)?)
            .read(
                reader,
                &[&subject.title, &subject.description],
                head.unwrap_or(&branch),
            )
            .await,
    ))
}

/// Ctrl-C drops the command, which removes its temporary folder.
pub async fn until_interrupted(
    command: impl Future<Output = Result<Exit, Failure>>,
) -> Result<Exit, Failure> {
    tokio::select! {
        result = command => result,
        Ok(()) = tokio::signal::ctrl_c() => Ok(Exit::Interrupted),
    }
}
