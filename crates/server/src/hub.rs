//! Keeps the services in step with the stored settings, in every process.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::{constant_time, hmac};
use axum::extract::FromRequestParts;
use deputy_core::settings::Settings;
use deputy_http::Client;
use deputy_review::Engine;
use deputy_store::{Change, Sealed, Store, StoreError};
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use crate::access::Attempts;
use crate::routes::Refusal;
use crate::services::{Foundation, Services};
use crate::vault::{Vault, hash, random_token};
use crate::{StartError, dashboard, open_store};

pub(crate) struct Hub {
    foundation: Foundation,
    vault: Vault,
    current: Mutex<Arc<Services>>,
    pub admin_token_hash: String,
    pub attempts: Attempts,
    pub analysis: dashboard::KeptAnalysis,
}

/// The services of the moment, for a request.
pub(crate) struct Live(pub Arc<Services>);

impl FromRequestParts<Arc<Hub>> for Live {
    type Rejection = Refusal;

    async fn from_request_parts(
        _: &mut axum::http::request::Parts,
        hub: &Arc<Hub>,
    ) -> Result<Self, Refusal> {
        Ok(Self(hub.services().await?))
    }
}

async fn load(foundation: &Foundation, vault: &Vault) -> Result<Services, StartError> {
    let sealed = foundation.store.sealed_settings().await?;
    let layers = sealed
        .iter()
        .map(|sealed| Ok((sealed.scope.clone(), vault.unseal(sealed)?)))
        .collect::<Result<BTreeMap<_, _>, StartError>>()?;
    let revision = sealed
        .iter()
        .map(|sealed| sealed.revision)
        .max()
        .unwrap_or(0);
    let place = if sealed.is_empty() {
        ""
    } else {
        "with the dashboard's settings laid over the operator's, "
    };
    Services::new(foundation, layers, revision)
        .map_err(|problems| StartError::Setting(format!("{place}{}", problems.join("\n  "))))
}

impl Hub {
    pub async fn open(settings: Settings) -> Result<Self, StartError> {
        let client = Client::new(&settings.network)
            .map_err(|error| StartError::Setting(error.to_string()))?;
        deputy_git::version()?;
        let store = open_store(&settings).await?;
        let vault = Vault::open(&settings.server)?;
        let link_key = hmac::Key::new(
            hmac::HMAC_SHA256,
            store
                .keep_first("link_key", &random_token())
                .await?
                .as_bytes(),
        );
        let engine = Engine::new(&settings, &settings.server.data_dir.join("cache"), &client);
        let foundation = Foundation {
            operator: Arc::new(settings),
            store,
            client,
            engine,
            link_key,
        };
        let current = Mutex::new(Arc::new(load(&foundation, &vault).await?));
        Ok(Self {
            foundation,
            vault,
            current,
            admin_token_hash: String::new(),
            attempts: Attempts::default(),
            analysis: Default::default(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.foundation.store
    }

    pub fn operator(&self) -> &Settings {
        &self.foundation.operator
    }

    pub async fn services(&self) -> Result<Arc<Services>, StoreError> {
        let revision = self.store().settings_revision().await?;
        let mut current = self.current.lock().await;
        if revision > current.revision {
            match load(&self.foundation, &self.vault).await {
                Ok(services) => *current = Arc::new(services),
                Err(StartError::Store(error)) => return Err(error),
                Err(error) => {
                    tracing::error!(%error, "this process cannot use the new settings, and keeps the old")
                }
            }
        }
        Ok(Arc::clone(&current))
    }

    /// Applies a JSON merge patch to one scope, and logs each change. The inner error says what is wrong with it.
    pub async fn change(
        &self,
        scope: &str,
        patch: &Map<String, Value>,
        person: &str,
    ) -> Result<Result<(), Vec<String>>, StoreError> {
        const TRIES: usize = 5;
        for _ in 0..TRIES {
            let old = self.services().await?;
            let mut layers = old.layers.clone();
            let before = layers.remove(scope).unwrap_or_default();
            layers.insert(scope.to_owned(), before.patched(patch));
            let new = match Services::new(&self.foundation, layers, old.revision + 1) {
                Ok(new) => new,
                Err(problems) => return Ok(Err(problems)),
            };
            let text = |value: Option<Value>| {
                value.map(|value| value.as_str().map_or(value.to_string(), str::to_owned))
            };
            let changes: Vec<Change> = before
                .changes_to(&new.layers[scope])
                .into_iter()
                .map(|(what, old, new)| Change {
                    what,
                    old_value: text(old),
                    new_value: text(new),
                })
                .collect();
            let sealed = Sealed {
                scope: scope.to_owned(),
                sealed: self.vault.seal(scope, &new.layers[scope]),
                revision: new.revision,
            };
            if changes.is_empty()
                || self
                    .store()
                    .save_settings(&sealed, person, &changes)
                    .await?
            {
                return Ok(Ok(()));
            }
        }
        Ok(Err(vec![
            "someone else is changing the settings. Try again".to_owned(),
        ]))
    }

    /// Returns the token if it had to be generated. Only its hash is kept.
    pub async fn settle_admin_token(&mut self) -> Result<Option<String>, StoreError> {
        if let Some(token) = self
            .operator()
            .server
            .admin_token
            .as_ref()
            .filter(|token| !token.expose().is_empty())
        {
            self.admin_token_hash = hash(token.expose());
            return Ok(None);
        }
        let token = random_token();
        self.admin_token_hash = self
            .store()
            .keep_first("admin_token_sha256", &hash(&token))
            .await?;
        Ok((self.admin_token_hash == hash(&token)).then_some(token))
    }

    pub fn is_admin_token(&self, token: &str) -> bool {
        constant_time::verify_slices_are_equal(
            hash(token).as_bytes(),
            self.admin_token_hash.as_bytes(),
        )
        .is_ok()
    }

    pub fn is_upload_token(&self, token: &str) -> bool {
        let set = self
            .operator()
            .server
            .upload_token
            .as_ref()
            .filter(|set| !set.expose().is_empty());
        set.is_some_and(|set| {
            constant_time::verify_slices_are_equal(
                hash(token).as_bytes(),
                hash(set.expose()).as_bytes(),
            )
            .is_ok()
        })
    }
}
