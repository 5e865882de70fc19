//! What requests and jobs work with, as the settings stood at one moment. A job keeps the one that it started with.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::hmac;
use deputy_core::settings::{Layer, Reach, Settings};
use deputy_forge::Forge;
use deputy_http::Client;
use deputy_llm::Models;
use deputy_review::Engine;
use deputy_store::Store;
use deputy_tickets::Trackers;

/// What no change of settings touches.
#[derive(Clone)]
pub(crate) struct Foundation {
    pub operator: Arc<Settings>,
    pub store: Store,
    pub client: Client,
    pub engine: Engine,
    pub link_key: hmac::Key,
}

pub(crate) struct Services {
    pub revision: i64,
    /// The dashboard's settings, by scope.
    pub layers: BTreeMap<String, Layer>,
    /// The operator's file alone.
    pub operator: Arc<Settings>,
    pub settings: Settings,
    pub store: Store,
    pub client: Client,
    pub trackers: Trackers,
    pub forges: BTreeMap<String, Arc<dyn Forge>>,
    /// Signs the links to whole reports, and what a browser must bring back.
    pub link_key: hmac::Key,
    engine: Engine,
    /// For the repositories with a layer of their own.
    scopes: BTreeMap<String, (Settings, Engine)>,
}

impl Services {
    /// The error has everything that is wrong with the settings.
    pub fn new(
        foundation: &Foundation,
        mut layers: BTreeMap<String, Layer>,
        revision: i64,
    ) -> Result<Self, Vec<String>> {
        let Foundation {
            operator,
            store,
            client,
            engine,
            link_key,
        } = foundation.clone();
        let settings = operator
            .with_layer(layers.entry(String::new()).or_default(), Reach::Everywhere)
            .map_err(|error| error.0)?;
        let mut forges = BTreeMap::new();
        for (name, forge) in &settings.forges {
            if forge.webhook_secret().is_none() {
                return Err(vec![format!(
                    "`forges.{name}.webhook_secret` is missing. Without it, anyone could start reviews. Choose a long random value, and enter it in the forge's webhook too"
                )]);
            }
            forges.insert(
                name.clone(),
                deputy_forge::connect(forge, &client)
                    .map_err(|error| vec![format!("in [forges.{name}], {error}")])?,
            );
        }
        let engine = Engine {
            models: Models::new(settings.model_specs(), &client),
            ..engine
        };
        let mut scopes = BTreeMap::new();
        for (scope, layer) in layers
            .iter_mut()
            .filter(|(scope, layer)| !scope.is_empty() && !layer.is_empty())
        {
            let own = settings
                .with_layer(layer, Reach::OneRepository)
                .map_err(|error| {
                    error
                        .0
                        .iter()
                        .map(|problem| format!("for {scope}, {problem}"))
                        .collect::<Vec<_>>()
                })?;
            let models = engine.models.with(own.model_specs(), &client);
            scopes.insert(
                scope.clone(),
                (
                    own,
                    Engine {
                        models,
                        ..engine.clone()
                    },
                ),
            );
        }
        Ok(Self {
            revision,
            layers,
            operator,
            trackers: Trackers::new(&settings, &client),
            settings,
            store,
            client,
            forges,
            link_key,
            engine,
            scopes,
        })
    }

    pub fn settings_for(&self, scope: &str) -> &Settings {
        self.scopes
            .get(scope)
            .map_or(&self.settings, |(settings, _)| settings)
    }

    pub fn engine_for(&self, scope: &str) -> &Engine {
        self.scopes
            .get(scope)
            .map_or(&self.engine, |(_, engine)| engine)
    }

    pub fn is_in_experiment(&self, scope: &str) -> bool {
        self.settings
            .experiment
            .repositories
            .iter()
            .any(|pattern| pattern.matches_name(scope))
    }

    /// The highest layer that sets a key, below a repository's own file.
    pub fn source_of(&self, scope: &str, key: &str) -> &'static str {
        let sets = |scope: &str| {
            self.layers
                .get(scope)
                .is_some_and(|layer| layer.get(key).is_some())
        };
        let layers = [
            (!scope.is_empty() && sets(scope), "this repository"),
            (sets(""), "the dashboard"),
            (self.operator.written.get(key).is_some(), "the operator"),
        ];
        layers
            .into_iter()
            .find(|(is_set, _)| *is_set)
            .map_or("built in", |(_, name)| name)
    }

    pub fn log_what_is_configured(&self) {
        let public_url = self
            .settings
            .server
            .public_url
            .as_ref()
            .map_or("", |url| url.as_str());
        for name in self.forges.keys() {
            tracing::info!("taking webhooks at {public_url}/webhooks/{name}");
        }
        if self.forges.is_empty() {
            tracing::warn!(
                "no forge is configured. Connect one in the dashboard, or add [forges.NAME] to the settings"
            );
        }
        if self.settings.models.is_empty() {
            tracing::warn!(
                "no model is configured, so reviews will be partial. Add one in the dashboard, or set ANTHROPIC_API_KEY or OPENAI_API_KEY"
            );
        }
    }
}
