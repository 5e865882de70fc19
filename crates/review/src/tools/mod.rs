//! What a reviewer may look up. Nothing here writes or runs anything, and only web search leaves the repository.

mod call;
mod repository;
mod web;

use std::sync::{Arc, OnceLock};

use call::Definition;
pub use call::{Arguments, OwnTools, define_tool};
use deputy_core::settings::PathPatterns;
use deputy_core::text::shorten;
use deputy_git::TreeEntry;
use deputy_llm::{Tool, ToolCall};
pub use repository::numbered_lines;
pub use web::WebSearch;

use crate::desk::Desk;
use crate::reference::{Library, Reference};
use crate::retrieval::Codebase;
use crate::{Subject, blocking};

const LONGEST_RESULT: usize = 12_000;
/// What their definitions take of a window.
pub(crate) const DEFINITION_BYTES: usize = 2400;

const DEFINITIONS: [Definition; 8] = [
    (
        "read_file",
        "Lines of a file after the change, or before it if `before` is true. A folder is listed.",
        &[
            ("path", "string"),
            ("start_line", "integer"),
            ("end_line", "integer"),
            ("before", "boolean"),
        ],
    ),
    (
        "grep",
        "Lines that match a regular expression. `path` is a folder or glob to search in.",
        &[("pattern", "string"), ("path", "string")],
    ),
    (
        "find_definition",
        "The code that defines a name, such as `total` or `Cart.total`.",
        &[("name", "string")],
    ),
    (
        "find_references",
        "Where a name is called or used.",
        &[("name", "string")],
    ),
    (
        "search_code",
        "Code that matches a description or a snippet.",
        &[("query", "string")],
    ),
    (
        "search_docs",
        "The repository's documentation on a subject, or the reference for a standard API's name.",
        &[("query", "string")],
    ),
    (
        "check_file",
        "Runs the static checks on a whole file: syntax, rules, secrets.",
        &[("path", "string")],
    ),
    (
        "web_search",
        "Searches the web, for the facts on a library. Put no private code in the query.",
        &[("query", "string")],
    ),
];

pub(crate) struct Toolbox {
    subject: Subject,
    codebase: Arc<Codebase>,
    web: Option<WebSearch>,
    reference: Reference,
    ignored: PathPatterns,
    files: OnceLock<Vec<TreeEntry>>,
}

/// What the model is told, whether it is what it asked for or why not.
type Outcome = Result<String, String>;

impl Toolbox {
    pub fn new(
        subject: &Subject,
        codebase: Arc<Codebase>,
        web: Option<&WebSearch>,
        library: &Library,
    ) -> Self {
        Self {
            // A stranger's text could steer what is sent out.
            web: web.filter(|_| !subject.from_fork).cloned(),
            ignored: PathPatterns::new(&subject.settings.values.review.ignore_paths),
            subject: subject.clone(),
            codebase,
            reference: library.open(),
            files: OnceLock::new(),
        }
    }

    pub fn offered(&self) -> Vec<Tool> {
        DEFINITIONS
            .into_iter()
            .filter(|(name, ..)| *name != "web_search" || self.web.is_some())
            .map(define_tool)
            .collect()
    }

    /// A wrong call is explained to the model, and never fails the review.
    pub async fn run(
        self: &Arc<Self>,
        call: &ToolCall,
        own: Option<&dyn OwnTools>,
        desk: &Desk<'_>,
    ) -> String {
        match self.dispatch(call, own, desk).await {
            Ok(text) if text.trim().is_empty() => "Nothing was found.".to_owned(),
            Ok(text) if text.len() > LONGEST_RESULT => {
                let whole_lines = shorten(&text, LONGEST_RESULT);
                format!(
                    "{}\n[Cut here. Ask for less, or for what follows.]",
                    whole_lines
                        .rsplit_once('\n')
                        .map_or(&*whole_lines, |(lines, _)| lines)
                )
            }
            Ok(text) => text,
            Err(why) => format!("Error: {}", shorten(&why, 1000)),
        }
    }

    async fn dispatch(
        self: &Arc<Self>,
        call: &ToolCall,
        own: Option<&dyn OwnTools>,
        desk: &Desk<'_>,
    ) -> Outcome {
        let offered = [
            self.offered(),
            own.map(OwnTools::offered).unwrap_or_default(),
        ]
        .concat();
        let tool = offered
            .iter()
            .find(|tool| tool.name == call.name)
            .ok_or_else(|| {
                format!(
                    "there is no such tool. Use one of {}.",
                    offered
                        .iter()
                        .map(|tool| tool.name)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            })?;
        let arguments = Arguments::parse(&call.arguments)?;
        if let Some(own) = own.filter(|_| DEFINITIONS.iter().all(|(name, ..)| *name != tool.name)) {
            return own.run(tool.name, arguments).await;
        }
        let main = arguments
            .text(tool.parameters["required"][0].as_str().unwrap_or_default())?
            .to_owned();
        tracing::debug!(tool = tool.name, "a reviewer calls a tool");
        if let Some(web) = self.web.as_ref().filter(|_| tool.name == "web_search") {
            return web
                .search(&main)
                .await
                .inspect_err(|why| desk.warn(format!("Web search failed: {why}.")));
        }
        let (tools, name) = (Arc::clone(self), tool.name);
        blocking(move || match name {
            "read_file" => tools.read_file(
                &main,
                arguments.number("start_line"),
                arguments.number("end_line"),
                arguments.is("before"),
            ),
            "grep" => tools.grep(&main, arguments.text("path").ok()),
            "find_definition" => tools.find_definition(&main),
            "find_references" => tools.find_references(&main),
            "check_file" => tools.check_file(&main),
            "search_docs" => Ok(tools.reference.search(&main) + &tools.search(&main, true)?),
            _ => tools.search(&main, false),
        })
        .await
    }
}
