//! A model, the read-only tools and the budget, lent to work that is not a review.

use std::sync::Arc;

use deputy_core::diff::FileDiff;
use deputy_git::GitError;
use deputy_index::FileView;
use deputy_llm::{Block, Model};

use crate::conversation::Conversation;
use crate::desk::Desk;
use crate::tools::{OwnTools, Toolbox};
use crate::{Engine, Subject, blocking, material};

const INSTRUCTION_BYTES: usize = 6000;
/// Such work has further to look than a review.
const TURNS_FOR_A_REVIEWERS_ONE: usize = 2;

pub struct Workbench<'a> {
    desk: Desk<'a>,
    model: &'a Model,
    tools: Arc<Toolbox>,
    change: String,
    warnings: Vec<String>,
}

/// One role's conversation. Each question has its own turns of tool calls.
pub struct Dialogue<'a> {
    conversation: Conversation<'a>,
    desk: &'a Desk<'a>,
    step: String,
    opening: Option<Block>,
}

impl Engine {
    pub async fn workbench<'a>(
        &'a self,
        subject: &'a Subject,
        role: &str,
    ) -> Result<Workbench<'a>, GitError> {
        let model = self.model(role)?;
        let (material, tools) = self
            .read_whole(
                subject,
                material::room_bytes(model.spec(), INSTRUCTION_BYTES) / 4,
            )
            .await?;
        let change = material
            .parts
            .first()
            .map(|part| part.opening.clone())
            .unwrap_or_default();
        let turns = subject.settings.values.review.max_tool_turns * TURNS_FOR_A_REVIEWERS_ONE;
        Ok(Workbench {
            desk: Desk::new(
                &subject.budget,
                self.models.fallback(),
                Some(Arc::clone(&tools)),
                turns,
            ),
            model,
            tools,
            change,
            warnings: material.warnings,
        })
    }
}

impl Workbench<'_> {
    /// The pull request and its diff. Empty where there is no change.
    pub fn change(&self) -> &str {
        &self.change
    }

    pub fn room_bytes(&self) -> usize {
        material::room_bytes(self.model.spec(), INSTRUCTION_BYTES)
    }

    /// The files that a bug report points to, and the best lines in them.
    pub async fn leads(&self, report: &str) -> (Vec<String>, Vec<(String, u32, u32)>) {
        let (tools, report) = (Arc::clone(&self.tools), report.to_owned());
        blocking(move || tools.leads(&report)).await
    }

    pub fn dialogue<'d>(
        &'d self,
        step: String,
        system: &str,
        opening: Option<Block>,
        own: Option<&'d dyn OwnTools>,
    ) -> Dialogue<'d> {
        Dialogue {
            conversation: Conversation::new(&self.desk, self.model)
                .with_system(system.trim_end())
                .with_own_tools(own),
            desk: &self.desk,
            step,
            opening,
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        [self.warnings.clone(), self.desk.warnings()].concat()
    }
}

impl Dialogue<'_> {
    /// The error says why there is no whole answer.
    pub async fn ask(&mut self, text: String) -> Result<String, String> {
        self.conversation.renew_turns();
        let blocks = self
            .opening
            .take()
            .into_iter()
            .chain([Block::own(text)])
            .collect();
        let notes = self.conversation.ask_for_notes(&self.step, blocks).await;
        notes
            .and_then(|notes| notes.stop.map_or(Ok(notes.text), Err))
            .map_err(|stop| stop.explain(self.desk.budget))
    }
}

/// As reviewers see a change.
pub fn show_diff(file: &FileDiff) -> String {
    FileView::new(file, None).to_string()
}
