//! Measures how good reviews are: mines cases from history, runs the engine on them, judges and scores.

mod case;
pub mod experiment;
mod interval;
mod judge;
mod mine;
pub mod ports;
mod prompts;
mod run;
mod score;
mod screen;
mod shelf;
mod table;
mod variant;

pub use case::{Case, Fault, parse_cases, sample};
use deputy_git::GitError;
pub use mine::{Mining, mine};
pub use run::{Evaluation, Results};
pub use screen::screen;
pub use variant::Variant;

#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    /// The user must mend something.
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Git(#[from] GitError),
}
