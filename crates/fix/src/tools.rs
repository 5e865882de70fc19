//! The tools that a repair has beyond a reviewer's.

use std::sync::{Mutex, PoisonError};

use deputy_core::repair::Reproduction;
use deputy_core::text::shorten;
use deputy_llm::Tool;
use deputy_review::{Arguments, OwnTools, define_tool, numbered_lines};
use futures::future::BoxFuture;

use crate::lsp::{Document, LanguageServers, Position};
use crate::tester::Tester;
use crate::tree::Draft;
use crate::workshop::Workshop;

const MOST_PLACES: usize = 40;
const NAME_AT: &[(&str, &str)] = &[("path", "string"), ("line", "integer"), ("name", "string")];

#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    Read,
    Run,
    /// Commands see the edits and this script.
    Program(&'a Tester<'a>, &'a Reproduction),
}

pub(crate) struct Tools<'a> {
    workshop: &'a Workshop<'a>,
    reach: Reach<'a>,
    draft: Mutex<Draft>,
}

impl<'a> Tools<'a> {
    pub fn new(workshop: &'a Workshop<'a>, reach: Reach<'a>) -> Self {
        Self {
            workshop,
            reach,
            draft: Mutex::default(),
        }
    }

    pub fn draft(&self) -> Draft {
        self.draft
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn set_draft(&self, draft: Draft) {
        *self.draft.lock().unwrap_or_else(PoisonError::into_inner) = draft;
    }

    async fn run_command(&self, command: &str) -> Result<String, String> {
        let run = match (self.reach, &self.workshop.sandbox) {
            (Reach::Program(tester, script), _) => {
                tester.run_script(&self.draft(), script, command).await
            }
            (_, Some(sandbox)) => sandbox.run(&Draft::new(), command).await,
            (_, None) => Err("there is no sandbox".to_owned()),
        };
        run.map(|run| run.to_string())
    }

    async fn served(&self, path: &str) -> Result<(&LanguageServers, &str, Document), String> {
        let servers = self
            .workshop
            .servers
            .as_ref()
            .ok_or("there is no language server.")?;
        let server = servers
            .server_for(path)
            .ok_or("no language server knows that kind of file.")?;
        Ok((
            servers,
            server,
            self.workshop
                .document(&self.draft(), path)
                .await
                .ok_or("there is no text file at that path.")?,
        ))
    }

    async fn places(&self, method: &'static str, arguments: &Arguments) -> Result<String, String> {
        let (servers, server, document) = self.served(arguments.text("path")?).await?;
        let (line, name) = (
            arguments.number("line").unwrap_or(0),
            arguments
                .text("name")?
                .rsplit('.')
                .next()
                .unwrap_or_default(),
        );
        let whole_word = regex::Regex::new(&format!(r"\b{}\b", regex::escape(name)))
            .map_err(|_| "that name is too long.")?;
        let column = (line as usize)
            .checked_sub(1)
            .and_then(|at| document.text.lines().nth(at))
            .and_then(|text| {
                Some(
                    text[..whole_word.find(text)?.start()]
                        .encode_utf16()
                        .count(),
                )
            });
        let at = Position {
            line,
            column: column.ok_or("that name is not on that line.")?,
        };
        let mut shown = String::new();
        for (path, line) in servers
            .places(server, method, document, at)
            .await?
            .into_iter()
            .take(MOST_PLACES)
        {
            let text = self
                .workshop
                .text(&self.draft(), &path)
                .await
                .unwrap_or_default();
            shown += &format!(
                "{path}:{line}: {}\n",
                shorten(text.line(line).unwrap_or_default().trim(), 200)
            );
        }
        Ok(shown)
    }
}

impl OwnTools for Tools<'_> {
    fn offered(&self) -> Vec<Tool> {
        let (has_server, programs) = (
            self.workshop.servers.is_some(),
            matches!(self.reach, Reach::Program(..)),
        );
        [
            (has_server, define_tool(("resolve_definition", "Asks the language server where the name on this line is defined. Exact, unlike find_definition.", NAME_AT))),
            (has_server, define_tool(("resolve_references", "Asks the language server for every use of the name on this line.", NAME_AT))),
            (has_server, define_tool(("diagnostics", "The language server's errors in a file.", &[("path", "string")]))),
            (!matches!(self.reach, Reach::Read), define_tool(("run_command", "Runs a shell command in a fresh copy of the repository, with no network. What it writes is thrown away.", &[("command", "string")]))),
            (programs, define_tool(("read_edited", "Lines of a file with your edits. The other tools that read show it without.", &[("path", "string"), ("start_line", "integer"), ("end_line", "integer")]))),
            (programs, define_tool(("reset_tree", "Takes back all of your edits.", &[("reason", "string")]))),
        ]
        .into_iter()
        .filter_map(|(is_offered, tool)| is_offered.then_some(tool))
        .collect()
    }

    fn run<'s>(
        &'s self,
        name: &'s str,
        arguments: Arguments,
    ) -> BoxFuture<'s, Result<String, String>> {
        Box::pin(async move {
            match name {
                "resolve_definition" => self.places("definition", &arguments).await,
                "resolve_references" => self.places("references", &arguments).await,
                "diagnostics" => {
                    let (servers, server, document) = self.served(arguments.text("path")?).await?;
                    Ok(servers
                        .errors(server, vec![document])
                        .await?
                        .iter()
                        .map(|error| format!("{error}\n"))
                        .collect())
                }
                "run_command" => self.run_command(arguments.text("command")?).await,
                "read_edited" => {
                    let text = self
                        .workshop
                        .text(&self.draft(), arguments.text("path")?)
                        .await
                        .ok_or("there is no text file at that path.")?;
                    let first = arguments.number("start_line").unwrap_or(1);
                    Ok(numbered_lines(
                        &text,
                        first,
                        arguments.number("end_line").unwrap_or(first + 199),
                    ))
                }
                _ => {
                    self.set_draft(Draft::new());
                    Ok("The tree is as it was.".to_owned())
                }
            }
        })
    }
}
