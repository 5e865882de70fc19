//! `[models.ROLE]`: which model answers for each role.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Problem;
use super::{Secret, WebUrl};
use crate::report::Usage;

pub const DEFAULT_ROLE: &str = "default";
/// Takes over when another role's model fails.
pub const FALLBACK_ROLE: &str = "fallback";
pub(super) const STEP_ROLES: [&str; 9] = [
    DEFAULT_ROLE,
    FALLBACK_ROLE,
    "plan",
    "summary",
    "merge",
    "verify",
    "chat",
    "fix",
    "judge",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    OpenaiCompatible,
    Anthropic,
    Openai,
    Azure,
    Ollama,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Responses,
    Chat,
}

/// For a million tokens, in any one currency.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Prices {
    pub fn of(&self, usage: &Usage) -> f64 {
        let plain = usage
            .input_tokens
            .saturating_sub(usage.cached_input_tokens + usage.cache_write_tokens);
        let lines = [
            (plain, Some(self.input)),
            (usage.cached_input_tokens, self.cached_input),
            (usage.cache_write_tokens, self.cache_write),
            (usage.output_tokens, Some(self.output)),
        ];
        lines
            .into_iter()
            .map(|(tokens, price)| tokens as f64 * price.unwrap_or(self.input) / 1e6)
            .sum()
    }
}

impl Provider {
    fn usual_url(self) -> Option<&'static str> {
        match self {
            Self::OpenaiCompatible | Self::Azure => None,
            Self::Anthropic => Some("https://api.anthropic.com"),
            Self::Openai => Some("https://api.openai.com/v1"),
            Self::Ollama => Some("http://127.0.0.1:11434"),
        }
    }

    /// How the vendor's own environment variables begin.
    fn variable_prefix(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC"),
            Self::Openai => Some("OPENAI"),
            Self::Azure => Some("AZURE_OPENAI"),
            Self::OpenaiCompatible | Self::Ollama => None,
        }
    }
}

/// One section as written. What it leaves out comes from `[models.default]`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelSettings {
    pub provider: Option<Provider>,
    pub base_url: Option<WebUrl>,
    pub model: Option<String>,
    pub api_key: Option<Secret>,
    #[schemars(range(min = 2048))]
    pub context_window: Option<usize>,
    #[schemars(range(min = 16))]
    pub max_output_tokens: Option<usize>,
    #[schemars(range(max = 20))]
    pub max_retries: Option<u32>,
    #[schemars(range(min = 1))]
    pub timeout_secs: Option<u64>,
    #[schemars(range(min = 0, max = 2))]
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub tools: Option<bool>,
    pub api: Option<Api>,
    pub api_version: Option<String>,
    #[schemars(range(min = 1, max = 10_000))]
    pub max_concurrent_calls: Option<usize>,
    pub prices: Option<Prices>,
}

/// A role's model, with nothing left open.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelSpec {
    pub provider: Provider,
    pub base_url: String,
    pub model: String,
    pub api_key: Option<Secret>,
    pub context_window: usize,
    pub max_output_tokens: usize,
    pub max_retries: u32,
    pub timeout: Duration,
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub tools: bool,
    pub api: Option<Api>,
    pub api_version: Option<String>,
    pub max_concurrent_calls: usize,
    pub prices: Option<Prices>,
}

impl super::Settings {
    /// The model of every configured role.
    pub fn model_specs(&self) -> BTreeMap<String, ModelSpec> {
        let specs = self
            .models
            .keys()
            .map(|role| Some((role.clone(), resolve(&self.models, role).ok()?)));
        specs.flatten().collect()
    }
}

pub(super) fn resolve(
    models: &BTreeMap<String, ModelSettings>,
    role: &str,
) -> Result<ModelSpec, Problem> {
    let missing = |name: &str, advice: &str| {
        Problem::new(
            format!("models.{role}.{name}"),
            format!("is missing; {advice}"),
        )
    };
    let own = &models[role];
    let default = models
        .get(DEFAULT_ROLE)
        .ok_or_else(|| Problem::new("models.default", "is missing; the other roles build on it"))?;
    let provider = own
        .provider
        .or(default.provider)
        .unwrap_or(Provider::OpenaiCompatible);
    let same_provider = provider == default.provider.unwrap_or(Provider::OpenaiCompatible);
    // A key must never follow a role to another server.
    let same_server = same_provider && (own.base_url.is_none() || own.base_url == default.base_url);
    let unset = ModelSettings::default();
    let shared = if same_provider { default } else { &unset };

    let base_url = own
        .base_url
        .as_ref()
        .or(shared.base_url.as_ref())
        .map(WebUrl::as_str)
        .or(provider.usual_url());
    let base_url = base_url.ok_or_else(|| {
        missing(
            "base_url",
            "give the server's address, such as \"http://127.0.0.1:8000/v1\", or set `provider`",
        )
    })?;
    let model = own
        .model
        .clone()
        .or(shared.model.clone())
        .filter(|model| !model.is_empty());
    let model = model.ok_or_else(|| missing("model", "name the model to use"))?;
    let api_key = own
        .api_key
        .clone()
        .or(default.api_key.clone().filter(|_| same_server))
        .filter(|key| !key.expose().is_empty());
    if let (None, Some(prefix)) = (&api_key, provider.variable_prefix())
        && provider.usual_url() == Some(base_url)
    {
        return Err(missing(
            "api_key",
            &format!("set it, `api_key_file`, or the variable {prefix}_API_KEY"),
        ));
    }

    let usual_window = match provider {
        Provider::Anthropic | Provider::Openai | Provider::Azure => 200_000,
        Provider::OpenaiCompatible => 128_000,
        Provider::Ollama => 16_384,
    };
    let context_window = own
        .context_window
        .or(shared.context_window)
        .unwrap_or(usual_window);
    let max_output_tokens = match own.max_output_tokens {
        Some(tokens) if tokens > context_window / 3 => {
            return Err(Problem::new(
                format!("models.{role}.max_output_tokens"),
                format!(
                    "leaves no room for the change; keep it to a third of `context_window` ({context_window})"
                ),
            ));
        }
        Some(tokens) => tokens,
        None => shared
            .max_output_tokens
            .map_or((context_window / 8).min(16_000), |tokens| {
                tokens.min(context_window / 3)
            }),
    };
    // One model's prices are not another's.
    let prices = own.prices.or(shared
        .prices
        .filter(|_| shared.model.as_ref() == Some(&model)));
    Ok(ModelSpec {
        prices,
        // In a small window, tools and their results would crowd out the change.
        tools: own
            .tools
            .or(shared.tools)
            .unwrap_or(context_window >= 16_000),
        api: own.api.or(shared.api),
        api_version: own.api_version.clone().or(shared.api_version.clone()),
        max_concurrent_calls: own
            .max_concurrent_calls
            .or(shared.max_concurrent_calls)
            .unwrap_or(if provider == Provider::Ollama { 2 } else { 64 }),
        provider,
        base_url: base_url.to_owned(),
        model,
        api_key,
        context_window,
        max_output_tokens,
        max_retries: own.max_retries.or(default.max_retries).unwrap_or(4),
        timeout: Duration::from_secs(own.timeout_secs.or(default.timeout_secs).unwrap_or(600)),
        temperature: own.temperature.or(shared.temperature),
        effort: own.effort.clone().or(shared.effort.clone()),
    })
}

/// Lets `ANTHROPIC_API_KEY` or `OPENAI_API_KEY` stand in for a key, or for the whole section.
pub(super) fn fill_from_vendor_variables(
    models: &mut BTreeMap<String, ModelSettings>,
    environment: &BTreeMap<String, String>,
) {
    let variable = |provider: Provider, name: &str| {
        let name = format!("{}_{name}", provider.variable_prefix()?);
        environment
            .get(&name)
            .filter(|value| !value.is_empty())
            .cloned()
    };
    if models.is_empty() {
        let starting_points = [
            (Provider::Anthropic, "claude-sonnet-5-6"),
            (Provider::Openai, "gpt-5.6"),
        ];
        if let Some((provider, model)) = starting_points
            .into_iter()
            .find(|(provider, _)| variable(*provider, "API_KEY").is_some())
        {
            let base_url = variable(provider, "BASE_URL").and_then(|url| url.try_into().ok());
            let settings = ModelSettings {
                provider: Some(provider),
                model: Some(model.to_owned()),
                base_url,
                ..ModelSettings::default()
            };
            models.insert(DEFAULT_ROLE.to_owned(), settings);
        }
    }
    let default_provider = models
        .get(DEFAULT_ROLE)
        .and_then(|default| default.provider);
    for (role, settings) in models {
        let inherits_key = role != DEFAULT_ROLE && settings.provider == default_provider;
        if let (None, Some(provider), false) = (&settings.api_key, settings.provider, inherits_key)
        {
            settings.api_key = variable(provider, "API_KEY").map(Secret::new);
        }
    }
}
