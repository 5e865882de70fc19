//! Gathers what the agents will read, fitted to the model's window.

use deputy_core::diff::{Change, Side};
use deputy_core::secrets;
use deputy_core::settings::{ModelSpec, PathPatterns};
use deputy_core::text::{BYTES_PER_TOKEN, shorten};
use deputy_git::GitError;
use deputy_index::{Context, FileView};
use minijinja::context;

use crate::{Retrieval, Subject, parts, prompts};

/// Numbered code takes more tokens than prose, and a window must never overflow.
const DENSE_BYTES_PER_TOKEN: usize = 3;
/// Attention thins out long before a large window is full.
const LARGEST_PART_BYTES: usize = 120_000;
const SMALLEST_ROOM_BYTES: usize = 1200;
const MOST_PARTS: usize = 40;

pub(crate) struct Material {
    pub change: Change,
    /// The date, the title and the description.
    pub introduction: String,
    pub parts: Vec<Part>,
    /// Files that are, wholly or partly, in no part.
    pub left_over: Vec<String>,
    pub warnings: Vec<String>,
}

/// What one agent reads in one go.
pub(crate) struct Part {
    pub paths: Vec<String>,
    pub diff: String,
    pub code: Option<String>,
}

/// The bytes left for material once the instructions and two answers have their place.
pub(crate) fn room_bytes(model: &ModelSpec, instruction_bytes: usize) -> usize {
    let tokens = model
        .context_window
        .saturating_sub(2 * model.max_output_tokens + instruction_bytes / BYTES_PER_TOKEN);
    (tokens * DENSE_BYTES_PER_TOKEN).max(SMALLEST_ROOM_BYTES)
}

pub(crate) fn read_change(subject: &Subject) -> Result<Change, GitError> {
    subject.repository.change(
        &subject.merge_base,
        &subject.head,
        &PathPatterns::new(&subject.settings.values.review.ignore_paths),
    )
}

/// The related code for a whole change.
pub(crate) fn context(subject: &Subject, retrieval: &Retrieval) -> Result<Context, GitError> {
    let change = read_change(subject)?;
    let codebase = retrieval.open(subject)?;
    let mut context = codebase.index.context(
        &subject.repository,
        &codebase.index.views(&change),
        codebase.search(),
        subject.settings.values.review.context_budget,
    )?;
    context.warnings.extend(
        codebase
            .warnings
            .iter()
            .cloned()
            .chain(subject.settings.warnings_for(&change)),
    );
    Ok(context)
}

/// `room` is `None` if no agent will read anything.
pub(crate) fn gather(
    subject: &Subject,
    retrieval: &Retrieval,
    room: Option<usize>,
) -> Result<Material, GitError> {
    let change = read_change(subject)?;
    let mut warnings = subject.settings.warnings_for(&change);
    let Some(room) = room.filter(|_| !change.files.is_empty()) else {
        return Ok(Material {
            change,
            introduction: String::new(),
            parts: Vec::new(),
            left_over: Vec::new(),
            warnings,
        });
    };
    let introduction = introduce(subject, room / 8);
    let list_bytes = (room / 16).min(4000);
    let room = room.saturating_sub(introduction.len() + list_bytes);
    let budget_bytes = subject.settings.values.review.context_budget * BYTES_PER_TOKEN;

    let codebase = retrieval.open(subject)?;
    let index = &codebase.index;
    warnings.extend(codebase.warnings.iter().cloned());
    let mut groups = parts::split(
        index.views(&change),
        (room - budget_bytes.min(room / 3)).min(LARGEST_PART_BYTES),
    );
    let left_over = groups
        .split_off(groups.len().min(MOST_PARTS))
        .iter()
        .flat_map(|views| paths(views))
        .collect();
    let mut parts = Vec::new();
    for views in &groups {
        let diff: String = views.iter().map(FileView::to_string).collect();
        let context = index.context(
            &subject.repository,
            views,
            codebase.search(),
            budget_bytes.min(room.saturating_sub(diff.len())) / BYTES_PER_TOKEN,
        )?;
        let code = context
            .chunks
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\n");
        warnings.extend(
            context
                .warnings
                .into_iter()
                .filter(|warning| !warnings.contains(warning))
                .collect::<Vec<_>>(),
        );
        let elsewhere = changed_elsewhere(&change, views).join(", ");
        parts.push(Part {
            paths: paths(views),
            diff: prompts::render(
                "diff.md",
                context! { diff, elsewhere => shorten(&elsewhere, list_bytes) },
            ),
            code: (!code.is_empty()).then(|| prompts::render("code.md", context! { code })),
        });
    }
    Ok(Material {
        change,
        introduction,
        parts,
        left_over,
        warnings,
    })
}

fn introduce(subject: &Subject, most_bytes: usize) -> String {
    let fitted = |text: &str, most_bytes: usize| {
        shorten(&secrets::mask(text.trim()), most_bytes).into_owned()
    };
    prompts::render(
        "pull.md",
        context! {
            date => chrono::Utc::now().date_naive().to_string(),
            title => fitted(&subject.title, 300),
            description => fitted(&subject.description, most_bytes.min(12_000)),
        },
    )
}

fn paths(views: &[FileView<'_>]) -> Vec<String> {
    views.iter().map(|view| view.diff.path.clone()).collect()
}

/// The files with changes that these views do not show.
fn changed_elsewhere<'a>(change: &'a Change, views: &[FileView<'_>]) -> Vec<&'a str> {
    let shown = |path: &str| {
        let own = views.iter().filter(|view| view.diff.path == path);
        own.map(|view| view.changed(Side::New).count() + view.changed(Side::Old).count())
            .reduce(|a, b| a + b)
    };
    change
        .files
        .iter()
        .filter(|file| shown(&file.path) != Some(file.changed_lines() as usize))
        .map(|file| file.path.as_str())
        .collect()
}
