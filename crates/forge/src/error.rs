//! Why a forge did not do as asked.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, ForgeError>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum ForgeError {
    /// May pass. A write that ended this way may or may not have been stored.
    #[error("the forge failed on {request}: {detail}")]
    Unavailable { request: String, detail: String },
    #[error("the forge's rate limit is used up for another {} seconds", .0.as_secs())]
    RateLimited(Duration),
    /// The forge will not take this content, and stored none of it.
    #[error("the forge refused {request}: {detail}")]
    Refused { request: String, detail: String },
    #[error(
        "the forge denied {request} ({detail}). Check the forge's `url`, its credentials, and that they reach this repository"
    )]
    Denied { request: String, detail: String },
    #[error("{0}")]
    Settings(String),
}
