//! Gathers what the agents will read, fitted to the model's window.

use deputy_core::diff::{Change, Side};
use deputy_core::finding::Finding;
use deputy_core::report::Excerpt;
use deputy_core::secrets;
use deputy_core::settings::{ModelSpec, PathPatterns};
use deputy_core::text::{BYTES_PER_TOKEN, shorten};
use deputy_git::GitError;
use deputy_index::{Context, ContextChunk, FileView};
use deputy_llm::Block;
use minijinja::context;

use crate::convergence::Convergence;
use crate::port::Port;
use crate::reference::Library;
use crate::retrieval::Codebase;
use crate::{Retrieval, Subject, parts, prompts, tickets};

/// Numbered code takes more tokens than prose, and a window must never overflow.
const DENSE_BYTES_PER_TOKEN: usize = 3;
/// Attention thins out long before a large window is full.
const LARGEST_PART_BYTES: usize = 120_000;
pub(crate) const SMALLEST_ROOM_BYTES: usize = 1200;
const MOST_TICKET_BYTES: usize = 24_000;
const MOST_GUIDANCE_BYTES: usize = 20_000;

#[derive(Default)]
pub(crate) struct Material {
    pub change: Change,
    /// The riskiest first.
    pub parts: Vec<Part>,
    pub convergence: Option<Convergence>,
    pub warnings: Vec<String>,
}

/// What one agent reads in one go.
#[derive(Default)]
pub(crate) struct Part {
    pub number: usize,
    pub paths: Vec<String>,
    /// The pull request, the team's guidance and the diff.
    pub opening: String,
    pub code: Option<String>,
    pub docs: Option<String>,
    pub tickets: Option<String>,
    /// What `code` and `docs` show, and why.
    pub excerpts: Vec<Excerpt>,
    /// Then `opening` has both versions, and `code` the notes on their APIs.
    pub port: Option<Port>,
}

impl Part {
    pub fn prefix(&self, with_code: bool) -> Vec<Block> {
        std::iter::once(&self.opening)
            .chain(self.code.as_ref().filter(|_| with_code))
            .cloned()
            .map(Block::shared)
            .collect()
    }
}

/// What shapes the material, besides the change.
#[derive(Default)]
pub(crate) struct Brief {
    /// `None` if no agent will read anything.
    pub room: Option<usize>,
    pub wants_docs: bool,
    /// What the static checks found, which agents need not repeat.
    pub checked: Vec<Finding>,
    /// From an audit's plan.
    pub kinds_of_bug: String,
    pub ports: Vec<Port>,
    pub library: Library,
}

/// The bytes left for material once the instructions, two answers and tool results have their place.
pub(crate) fn room_bytes(model: &ModelSpec, instruction_bytes: usize) -> usize {
    let for_tools = if model.tools {
        model.context_window / 8
    } else {
        0
    };
    let tokens = model.context_window.saturating_sub(
        2 * model.max_output_tokens + for_tools + instruction_bytes / BYTES_PER_TOKEN,
    );
    (tokens * DENSE_BYTES_PER_TOKEN).max(SMALLEST_ROOM_BYTES)
}

pub(crate) fn read_change(subject: &Subject) -> Result<Change, GitError> {
    let Subject {
        repository,
        request,
        ..
    } = subject;
    let (ignored, asked) = (
        PathPatterns::new(&subject.settings.values.review.ignore_paths),
        PathPatterns::new(&request.paths),
    );
    let is_asked = |path: &str| request.paths.is_empty() || asked.matching(path).is_some();
    let base = if request.is_audit {
        repository.empty_tree()?
    } else {
        subject.merge_base.clone()
    };
    let change = repository.change_within(&base, &subject.head, &ignored, &is_asked)?;
    if request.is_audit && change.paths().next().is_none() {
        return Err(GitError::Usage("no file matches --paths. Patterns start at the repository's root, as in .gitignore; quote them so that the shell leaves them alone".to_owned()));
    }
    Ok(change)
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
            .chain(subject.settings.warnings_for(subject, &change)),
    );
    Ok(context)
}

pub(crate) fn gather(
    subject: &Subject,
    change: Change,
    codebase: Option<&Codebase>,
    brief: Brief,
) -> Result<Material, GitError> {
    let mut warnings = subject.settings.warnings_for(subject, &change);
    warnings.extend(
        codebase
            .iter()
            .flat_map(|codebase| codebase.warnings.clone()),
    );
    let convergence = Convergence::begin(subject, &change)?;
    let (Some(room), Some(codebase)) = (brief.room, codebase) else {
        return Ok(Material {
            change,
            parts: Vec::new(),
            convergence,
            warnings,
        });
    };
    let (index, settings) = (&codebase.index, &subject.settings);

    let introduction = introduce(subject, &brief.kinds_of_bug, room / 8);
    let (reference, depth) = (brief.library.open(), settings.values.review.port_depth);
    let is_due = |port: &Port| {
        subject.request.port.is_some()
            || convergence
                .as_ref()
                .is_none_or(|earlier| earlier.needs_reading(&port.target.path))
    };
    let ports = brief
        .ports
        .into_iter()
        .filter(is_due)
        .flat_map(|port| port.into_parts(&introduction, &reference, depth, room * 7 / 8));
    let ports: Vec<Part> = ports.collect();
    let list_bytes = (room / 16).min(4000);
    let mut options = settings.values.review.clone();
    options
        .instructions
        .extend(settings.notes.iter().map(|note| format!("\n- {note}")));
    let guidance = |paths: &[String], most_bytes: usize| {
        settings.knowledge.guidance(&options, paths, most_bytes)
    };
    let guidance_bytes = guidance(
        &change.paths().map(str::to_owned).collect::<Vec<_>>(),
        MOST_GUIDANCE_BYTES.min(room / 5),
    )
    .0
    .len();
    let room = room.saturating_sub(
        introduction.len()
            + guidance_bytes
            + list_bytes * if brief.checked.is_empty() { 1 } else { 2 },
    );
    let tickets_bytes = subject
        .tickets
        .read
        .iter()
        .map(|ticket| ticket.text.len() * 5 / 4 + 500)
        .sum::<usize>()
        .min(MOST_TICKET_BYTES)
        .min(room / 4);
    let has_past = subject
        .history
        .ledger
        .as_ref()
        .is_some_and(|ledger| !ledger.patches.is_empty() || !ledger.entries.is_empty());
    let earlier_bytes = if has_past { (room / 6).min(16_000) } else { 0 };
    let room = room - tickets_bytes - earlier_bytes;
    let budget_bytes = settings.values.review.context_budget * BYTES_PER_TOKEN;
    let docs_bytes = if brief.wants_docs {
        (budget_bytes / 4).min(room / 12)
    } else {
        0
    };
    let room = room - docs_bytes;

    let mut unread = index.views(&change);
    unread.retain(|view| {
        !subject.request.is_only_port
            && convergence
                .as_ref()
                .is_none_or(|earlier| earlier.needs_reading(&view.diff.path))
    });
    let groups = parts::group(
        unread,
        &|path| index.imports_of(path),
        (room - budget_bytes.min(room / 3)).min(LARGEST_PART_BYTES),
    );
    let mut parts = Vec::new();
    for (number, views) in groups.iter().enumerate() {
        let paths: Vec<String> = views.iter().map(|view| view.diff.path.clone()).collect();
        let diff: String = views.iter().map(FileView::to_string).collect();
        let context = index.context(
            &subject.repository,
            views,
            codebase.search(),
            budget_bytes.min(room.saturating_sub(diff.len())) / BYTES_PER_TOKEN,
        )?;
        let docs = if docs_bytes > 0 {
            index.related_docs(&subject.repository, views, docs_bytes / BYTES_PER_TOKEN)?
        } else {
            Vec::new()
        };
        let is_shown = |doc: &ContextChunk| {
            context.chunks.iter().any(|shown| {
                shown.path == doc.path
                    && shown.start_line <= doc.start_line
                    && doc.end_line <= shown.end_line
            })
        };
        let docs: Vec<ContextChunk> = docs.into_iter().filter(|doc| !is_shown(doc)).collect();
        let (guidance, cut) = guidance(&paths, guidance_bytes);
        for warning in context.warnings.into_iter().chain(cut) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        // The first part's list serves the summary too.
        let elsewhere = changed_elsewhere(&change, views).join(", ");
        let checked = brief
            .checked
            .iter()
            .filter(|finding| paths.contains(&finding.path));
        let checked: String = checked
            .map(|finding| {
                format!(
                    "{}: {}\n",
                    finding.location(),
                    shorten(&finding.description.replace('\n', " "), 300)
                )
            })
            .collect();
        let earlier = convergence.as_ref().filter(|_| has_past).map(|earlier| {
            earlier.brief(
                &views.iter().map(|view| view.diff).collect::<Vec<_>>(),
                earlier_bytes,
            )
        });
        parts.push(Part {
            number,
            opening: prompts::render("opening.md", context! { introduction, guidance, earlier, diff => diff.trim_end(), elsewhere => shorten(&elsewhere, list_bytes), checked => shorten(checked.trim_end(), list_bytes) }),
            code: excerpts("code.md", &context.chunks),
            docs: excerpts("docs.md", &docs),
 excerpts: context.chunks.iter().chain(&docs).map(|chunk| Excerpt { path: chunk.path.clone(), start_line: chunk.start_line, end_line: chunk.end_line, reason: chunk.reason.clone() }).collect(),
            tickets: tickets::lay_out(&subject.tickets.read, &format!("{} {diff}", subject.title), tickets_bytes),
            paths,
            port: None,
        });
    }
    parts.extend(
        (parts.len()..)
            .zip(ports)
            .map(|(number, part)| Part { number, ..part }),
    );
    Ok(Material {
        change,
        parts,
        convergence,
        warnings,
    })
}

fn excerpts(prompt: &str, chunks: &[ContextChunk]) -> Option<String> {
    let code = chunks
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join("\n");
    (!code.is_empty()).then(|| prompts::render(prompt, context! { code }))
}

pub(crate) fn introduce(subject: &Subject, kinds_of_bug: &str, most_bytes: usize) -> String {
    let fitted = |text: &str, most_bytes: usize| {
        shorten(&secrets::mask(text.trim()), most_bytes).into_owned()
    };
    prompts::render(
        "pull.md",
        context! {
            date => chrono::Utc::now().date_naive().to_string(),
            is_audit => subject.request.is_audit,
            title => fitted(&subject.title, 300),
            description => fitted(&subject.description, most_bytes.min(12_000)),
            focus => fitted(&subject.request.focus, most_bytes.min(4000)),
            kinds_of_bug => fitted(kinds_of_bug, most_bytes.min(3000)),
        },
    )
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
