//! Why a model gave no answer.

use deputy_core::settings::Secret;
use deputy_http::{Again, Response, SendError, StatusCode};

#[derive(Debug, Clone, thiserror::Error)]
pub enum ModelError {
    #[error(
        "the model did not answer ({0}). Check `base_url` and `timeout_secs`, and that the server is up"
    )]
    Unreachable(#[from] SendError),
    #[error("the model's server answered {complaint}{}", advice(*.status))]
    Refused {
        status: StatusCode,
        complaint: String,
        again: Again,
    },
    #[error(
        "the model's server sent something that is not an answer ({0}). Check `provider` and `base_url`"
    )]
    Malformed(String),
    #[error("the model declined to answer ({0})")]
    Declined(String),
}

impl ModelError {
    pub(crate) fn refused(mut response: Response, key: Option<&Secret>) -> Self {
        // Some servers quote the key that they refuse, and errors are shown on pull requests.
        if let Some(key) = key.filter(|key| key.expose().len() >= 8) {
            response.body = String::from_utf8_lossy(&response.body)
                .replace(key.expose(), "[the key]")
                .into();
        }
        let status = response.status;
        let complaint = response.complaint();
        let passing = status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429);
        let out_of_credit = String::from_utf8_lossy(&response.body).contains("insufficient_quota");
        let worth_retrying = response
            .header("x-should-retry")
            .map_or(passing && !out_of_credit, |told| told == "true");
        let again = if worth_retrying {
            response.retry_after().map_or(Again::Soon, Again::After)
        } else {
            Again::Never
        };
        Self::Refused {
            status,
            complaint,
            again,
        }
    }

    pub(crate) fn again(&self) -> Again {
        match self {
            Self::Refused { again, .. } => *again,
            Self::Unreachable(SendError::Invalid(_)) | Self::Declined(_) => Again::Never,
            Self::Unreachable(_) | Self::Malformed(_) => Again::Soon,
        }
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => ". Check `api_key`",
        404 => ". Check `model` and `base_url`",
        413 => ". Lower `context_window`",
        429 => ". Try later, or raise the account's rate limit",
        500.. => ". Try later",
        _ => "",
    }
}
