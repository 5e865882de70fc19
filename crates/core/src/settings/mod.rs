//! Typed settings. The operator's are checked strictly, because a mistake there should stop
//! start-up; a repository's are read leniently, because a mistake there should not stop a review.

mod check;
mod fix;
mod forges;
mod layer;
mod load;
mod models;
mod operator;
mod review;
mod trackers;
mod values;

pub use fix::{FixSettings, SandboxSettings};
pub use forges::{ForgeAuth, ForgeKind, ForgeSettings};
pub use layer::{Layer, Reach};
pub use load::{SettingsError, Sources};
pub use models::{Api, DEFAULT_ROLE, FALLBACK_ROLE, ModelSettings, ModelSpec, Prices, Provider};
pub use operator::{
    CacheSettings, EmbeddingSettings, LimitSettings, LogFormat, NetworkSettings, OidcSettings,
    OsvSettings, QueueSettings, RerankSettings, RetentionSettings, ServerSettings, Settings,
};
pub use review::{
    AgentSettings, BUILT_IN_AGENTS, CHECKS, PullFacts, REPOSITORY_FILE, ReviewOptions,
    ReviewSettings,
};
pub use trackers::{TrackerKind, TrackerSettings};
pub use values::{PathPatterns, Pattern, Secret, WebUrl};
