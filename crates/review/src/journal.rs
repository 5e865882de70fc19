//! The model calls that a job has finished, so that its next attempt need not pay for them.

use std::collections::HashMap;
use std::sync::Arc;

use deputy_core::digest;
use deputy_llm::{Answer, Model, Request};
use tokio::sync::mpsc::UnboundedSender;

use crate::transcript::prompt_of;

/// A question's digest, and its answer as JSON.
pub type JournalEntry = (String, String);

/// The default one knows and keeps nothing.
#[derive(Clone, Default)]
pub struct Journal {
    earlier: Arc<HashMap<String, String>>,
    keeper: Option<UnboundedSender<JournalEntry>>,
}

impl Journal {
    pub fn new(earlier: Vec<JournalEntry>, keeper: UnboundedSender<JournalEntry>) -> Self {
        Self {
            earlier: Arc::new(earlier.into_iter().collect()),
            keeper: Some(keeper),
        }
    }

    pub(crate) fn recall(&self, model: &Model, request: &Request) -> Option<Answer> {
        serde_json::from_str(
            Some(&self.earlier)
                .filter(|earlier| !earlier.is_empty())?
                .get(&question(model, request))?,
        )
        .ok()
    }

    pub(crate) fn keep(&self, model: &Model, request: &Request, answer: &Answer) {
        if let (Some(keeper), Ok(answer)) = (&self.keeper, serde_json::to_string(answer)) {
            // With no keeper left, the job is over.
            let _ = keeper.send((question(model, request), answer));
        }
    }
}

fn question(model: &Model, request: &Request) -> String {
    digest(&[
        &model.spec().base_url.to_string(),
        &model.spec().model,
        &request.step,
        &prompt_of(request),
    ])
}
