//! The operator's file. `config/deputy.example.toml` documents every key.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    AgentSettings, FixSettings, ForgeSettings, Layer, ModelSettings, Pattern, ReviewOptions,
    ReviewSettings, SandboxSettings, Secret, TrackerSettings, WebUrl,
};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub server: ServerSettings,
    pub database: DatabaseSettings,
    pub cache: CacheSettings,
    pub embeddings: EmbeddingSettings,
    pub queue: QueueSettings,
    pub network: NetworkSettings,
    pub models: BTreeMap<String, ModelSettings>,
    pub forges: BTreeMap<String, ForgeSettings>,
    pub trackers: BTreeMap<String, TrackerSettings>,
    pub chat: ChatSettings,
    pub docs: DocsSettings,
    pub fix: FixSettings,
    pub sandbox: SandboxSettings,
    pub retention: RetentionSettings,
    pub experiment: ExperimentSettings,
    pub oidc: Option<OidcSettings>,
    pub limits: LimitSettings,
    pub web_search: WebSearchSettings,
    pub osv: OsvSettings,
    pub policy: PolicySettings,
    pub review: ReviewOptions,
    pub agents: BTreeMap<String, AgentSettings>,
    #[serde(skip)]
    pub written: Layer,
}

impl Settings {
    /// What a repository's own file is laid over.
    pub fn review_settings(&self) -> ReviewSettings {
        ReviewSettings {
            review: self.review.clone(),
            agents: self.agents.clone(),
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerSettings {
    pub listen: String,
    /// Where a process with `--role worker` answers health checks and metrics.
    pub worker_listen: Option<String>,
    /// By default, text on a terminal and JSON elsewhere.
    pub log_format: Option<LogFormat>,
    pub public_url: Option<WebUrl>,
    pub encryption_key: Option<Secret>,
    pub data_dir: PathBuf,
    pub admin_token: Option<Secret>,
    /// Allows posting SARIF and nothing else, so CI need not hold the admin token.
    pub upload_token: Option<Secret>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8080".to_owned(),
            worker_listen: None,
            log_format: None,
            public_url: None,
            encryption_key: None,
            data_dir: "data".into(),
            admin_token: None,
            upload_token: None,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DatabaseSettings {
    pub url: Option<Secret>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DocsSettings {
    /// Where `deputy docs import` keeps reference text.
    pub dir: Option<PathBuf>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CacheSettings {
    pub dir: Option<PathBuf>,
    pub redis_url: Option<Secret>,
    #[schemars(range(min = 1))]
    pub ttl_days: u32,
    #[schemars(range(min = 1))]
    pub max_megabytes: u32,
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self {
            dir: None,
            redis_url: None,
            ttl_days: 30,
            max_megabytes: 2048,
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EmbeddingSettings {
    pub model: String,
    pub rerank: Option<RerankSettings>,
}

/// An OpenAI-compatible embeddings endpoint that puts the best search results in order.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct RerankSettings {
    pub base_url: WebUrl,
    pub model: String,
    pub api_key: Option<Secret>,
}

impl Default for EmbeddingSettings {
    fn default() -> Self {
        Self {
            model: "sentence-transformers/all-MiniLM-L6-v2".to_owned(),
            rerank: None,
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct QueueSettings {
    #[schemars(range(min = 1, max = 1000))]
    pub workers: usize,
    pub debounce_secs: u64,
    #[schemars(range(min = 1))]
    pub orphan_after_secs: u64,
    #[schemars(range(min = 1, max = 20))]
    pub max_attempts: u32,
    pub retry_after_secs: u64,
    /// How often open pull requests are checked for missed webhooks. 0 never does.
    pub catch_up_secs: u64,
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self {
            workers: 4,
            debounce_secs: 10,
            orphan_after_secs: 60,
            max_attempts: 8,
            retry_after_secs: 2,
            catch_up_secs: 900,
        }
    }
}

/// Serves every client: forges, models and git.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetworkSettings {
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<Secret>,
    pub no_proxy: Vec<String>,
    /// For one request to a forge or a tracker. Models and git have their own.
    #[schemars(range(min = 1, max = 3600))]
    pub timeout_secs: u64,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self {
            ca_file: None,
            proxy: None,
            no_proxy: Vec::new(),
            timeout_secs: 60,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PolicySettings {
    /// Keys, or whole sections, that a repository may not change.
    pub locked: Vec<String>,
}

/// Caps on what models and jobs may use. Tokens count input, cached or not, and output.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LimitSettings {
    pub review_tokens: u64,
    pub review_cost: Option<f64>,
    /// For a fork whose author does not belong to the project.
    pub fork_review_tokens: u64,
    pub pull_request_tokens: u64,
    pub pull_request_cost: Option<f64>,
    pub repository_month_tokens: u64,
    pub repository_month_cost: Option<f64>,
    /// Of what is fetched for one job.
    #[schemars(range(min = 1))]
    pub repository_megabytes: u64,
    #[schemars(range(min = 1))]
    pub repository_files: usize,
    #[schemars(range(min = 1))]
    pub changed_files: usize,
    /// What a fetch must leave free.
    pub free_disk_megabytes: u64,
    #[schemars(range(min = 1, max = 604_800))]
    pub job_secs: u64,
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            review_tokens: 20_000_000,
            review_cost: None,
            fork_review_tokens: 2_000_000,
            pull_request_tokens: 100_000_000,
            pull_request_cost: None,
            repository_month_tokens: 2_000_000_000,
            repository_month_cost: None,
            repository_megabytes: 8192,
            repository_files: 500_000,
            changed_files: 20_000,
            free_disk_megabytes: 128,
            job_secs: 7200,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebSearchSettings {
    /// A SearXNG server.
    pub url: Option<WebUrl>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OsvSettings {
    pub enabled: bool,
    pub url: Option<WebUrl>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ChatSettings {
    /// Calls by one person in an hour.
    #[schemars(range(min = 1))]
    pub per_hour: u32,
    /// Lets anyone who can comment ask questions, and ask for reviews and summaries.
    pub allow_anyone: bool,
}

impl Default for ChatSettings {
    fn default() -> Self {
        Self {
            per_hour: 30,
            allow_anyone: false,
        }
    }
}

/// In days.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RetentionSettings {
    /// Deliveries, reports, timelines and SARIF.
    #[schemars(range(min = 1))]
    pub reviews_days: u32,
    /// 0 keeps none.
    pub prompts_days: u32,
    /// Findings, counts, spending, the experiment and the audit log.
    #[schemars(range(min = 32))]
    pub history_days: u32,
    #[schemars(range(min = 1))]
    pub notes_days: u32,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        Self {
            reviews_days: 90,
            prompts_days: 0,
            history_days: 400,
            notes_days: 730,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExperimentSettings {
    /// As `FORGE/owner/name`. Two thirds of their new pull requests get no review.
    pub repositories: Vec<Pattern>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct OidcSettings {
    pub issuer: WebUrl,
    pub client_id: String,
    pub client_secret: Secret,
    /// Patterns for verified e-mail addresses, or `group:NAME`.
    #[serde(default)]
    pub admins: Vec<Pattern>,
    #[serde(default)]
    pub viewers: Vec<Pattern>,
}
