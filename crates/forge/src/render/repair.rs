//! A patch or a proof, as an answer in a thread.

use deputy_core::diff::Side;
use deputy_core::repair::{Repair, Reproduction};
use deputy_core::secrets::MASK_PREFIX;
use deputy_core::suggestion::Suggestion;
use deputy_core::text::shorten;

use super::filter::{code_block, code_span, one_line, passes_unchanged, prose};
use super::reply::Reply;
use super::suggestion_fence;
use crate::markers::{Said, hide};
use crate::{ForgeError, InlineComment, Posted, Result};

// Together these fit the shortest comment of any forge.
const LONGEST_PATCH: usize = 14_000;
const LONGEST_SCRIPT: usize = 4000;
const LONGEST_OUTPUT: usize = 1500;
const LONGEST_WORDS: usize = 900;

pub struct RepairReply<'a> {
    pub reply: Reply<'a>,
    pub repair: &'a Repair,
    /// The commit that was repaired.
    pub head: &'a str,
}

/// What was wrong, and how far the patch can be trusted.
pub fn description(repair: &Repair) -> String {
    let notes: Vec<&str> = repair
        .failures
        .iter()
        .chain(&repair.warnings)
        .map(String::as_str)
        .collect();
    let parts = [
        prose(&shorten(&repair.explanation, LONGEST_WORDS)),
        one_line(&shorten(&repair.account(), LONGEST_WORDS)),
        one_line(&shorten(&notes.join(" "), LONGEST_WORDS)),
    ];
    paragraphs(&parts)
}

fn paragraphs(parts: &[String]) -> String {
    parts
        .iter()
        .filter(|part| !part.is_empty())
        .cloned()
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn evidence(
    Reproduction {
        path,
        script,
        command,
        output,
    }: &Reproduction,
) -> String {
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(LONGEST_OUTPUT))..];
    let language =
        deputy_core::file_kind::extension(path).replace(|c: char| !c.is_ascii_alphanumeric(), "");
    format!(
        "{}:\n\n{}\n\nOn the code as it is, {} gives:\n\n{}",
        code_span(&shorten(path, 200)),
        code_block(&language, &shorten(script.trim_end(), LONGEST_SCRIPT)),
        code_span(&shorten(command, 300)),
        code_block("text", end)
    )
}

impl RepairReply<'_> {
    pub async fn prove(&self) -> Result<()> {
        let text = match &self.repair.reproduction {
            Some(script) => format!(
                "I reproduced it at {:.7}, with {}",
                self.head,
                evidence(script)
            ),
            None => format!(
                "I could not reproduce it: {}. That does not show that the code is right.",
                one_line(&shorten(&self.repair.verdict, LONGEST_WORDS))
            ),
        };
        self.reply
            .say(
                &paragraphs(&[
                    text,
                    one_line(&shorten(&self.repair.failures.join(" "), LONGEST_WORDS)),
                ]),
                Said::Answer,
            )
            .await
    }

    /// `thread` has the lines of the asker's thread, if a suggestion there would replace them.
    /// Returns false, with nothing said, if the forge will not have it.
    pub async fn suggest(
        &self,
        suggestion: &Suggestion<'_>,
        thread: Option<(u32, u32)>,
        posted: &Posted,
    ) -> Result<bool> {
        let Reply { forge, pull, to } = self.reply;
        let features = forge.features().await;
        let block = |suggestion: &Suggestion<'_>| {
            let (fence, lines) = (
                suggestion_fence(features, suggestion.last_line - suggestion.first_line)?,
                suggestion.lines(),
            );
            // A block cannot tell one empty line from none.
            let code = Some(lines.join("\n")).filter(|code| {
                lines != [""]
                    && code.len() <= LONGEST_PATCH
                    && passes_unchanged(code)
                    && !code.contains(MASK_PREFIX)
            })?;
            Some(code_block(&fence, &code))
        };
        if let Some(block) =
            thread.and_then(|(first, last)| block(&suggestion.widened(first, last)?))
        {
            return self.say(block).await.map(|()| true);
        }
        let (Some(block), Some(span)) = (block(suggestion), suggestion.span()) else {
            return Ok(false);
        };
        let marker = hide(features, &format!("suggestion {}", to.key()));
        if !posted
            .comments
            .iter()
            .any(|comment| comment.is_own && comment.body.trim_end().ends_with(&marker))
        {
            let comment = InlineComment {
                path: suggestion.shown.path.clone(),
                old_path: suggestion.shown.old_path.clone(),
                side: Side::New,
                first_line: suggestion.first_line,
                last_line: suggestion.last_line,
                span,
                body: format!("{}\n\n{block}\n\n{marker}", description(self.repair)),
            };
            match forge
                .post_review(pull, self.head, "A patch that was asked for.", &[comment])
                .await
            {
                Err(ForgeError::Refused { .. }) => return Ok(false),
                result => result?,
            }
        }
        self.say(format!(
            "It is a suggestion on {}.",
            code_span(&format!(
                "{}:{}",
                suggestion.shown.path, suggestion.last_line
            ))
        ))
        .await
        .map(|()| true)
    }

    /// `proposal` is our own word on a pull request for it.
    pub async fn show_patch(&self, proposal: String) -> Result<()> {
        // Its last line can be a space.
        let patch = self.repair.patch.strip_suffix('\n').unwrap_or_default();
        let shown = if patch.is_empty() {
            String::new()
        } else if patch.len() > LONGEST_PATCH {
            "It is too long for a comment. `deputy fix` prints a patch of any length.".to_owned()
        } else if passes_unchanged(patch) && !patch.contains(char::REPLACEMENT_CHARACTER) {
            format!(
                "For `git apply`, on {:.7}:\n\n{}",
                self.head,
                code_block("diff", patch)
            )
        } else {
            format!(
                "A comment cannot hold its line ends, encoding or secrets as they are. Try `git apply --ignore-whitespace` on {:.7}, or edit by hand:\n\n{}",
                self.head,
                code_block("diff", patch)
            )
        };
        self.say(paragraphs(&[proposal, shown])).await
    }

    async fn say(&self, delivery: String) -> Result<()> {
        let script = self
            .repair
            .reproduction
            .as_ref()
            .map(|script| format!("The script is {}", evidence(script)));
        self.reply
            .say(
                &paragraphs(&[
                    description(self.repair),
                    delivery,
                    script.unwrap_or_default(),
                ]),
                Said::Answer,
            )
            .await
    }
}
