//! How a command ends.

use deputy_eval::EvalError;
use deputy_forge::ForgeError;
use deputy_git::GitError;
use deputy_server::StartError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Findings = 1,
    WrongCall = 2,
    PartFailed = 3,
    Interrupted = 130,
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn wrong_call(message: impl ToString) -> Self {
        Self {
            exit: Exit::WrongCall,
            message: message.to_string(),
        }
    }

    pub fn of_part(message: impl ToString) -> Self {
        Self {
            exit: Exit::PartFailed,
            message: message.to_string(),
        }
    }
}

impl From<GitError> for Failure {
    fn from(error: GitError) -> Self {
        if matches!(error, GitError::Usage(_)) {
            Self::wrong_call(error)
        } else {
            Self::of_part(error)
        }
    }
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Input(message) => Self::wrong_call(message),
            EvalError::Git(error) => error.into(),
        }
    }
}

impl From<ForgeError> for Failure {
    fn from(error: ForgeError) -> Self {
        if matches!(error, ForgeError::Settings(_)) {
            Self::wrong_call(error)
        } else {
            Self::of_part(error)
        }
    }
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        if matches!(error, StartError::Setting(_) | StartError::Listen { .. }) {
            Self::wrong_call(error)
        } else {
            Self::of_part(error)
        }
    }
}
