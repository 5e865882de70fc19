//! Everything that requests and jobs share, built once from the settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::{constant_time, digest, hmac, rand};
use deputy_core::settings::Settings;
use deputy_forge::Forge;
use deputy_http::Client;
use deputy_review::Engine;
use deputy_store::{Store, StoreError};
use deputy_tickets::Trackers;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Setting(String),
    #[error(
        "cannot listen on {address}: {source}. Stop what uses that port, or change `server.listen`"
    )]
    Listen {
        address: String,
        source: std::io::Error,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Git(#[from] deputy_git::GitError),
}

pub(crate) struct Services {
    pub settings: Settings,
    pub store: Store,
    pub engine: Engine,
    pub trackers: Trackers,
    pub forges: BTreeMap<String, Arc<dyn Forge>>,
    /// Signs the links to whole reports.
    pub link_key: hmac::Key,
    admin_token_hash: String,
}

impl Services {
    pub async fn new(settings: Settings) -> Result<Self, StartError> {
        let client = Client::new(&settings.network)
            .map_err(|error| StartError::Setting(error.to_string()))?;
        let mut forges = BTreeMap::new();
        for (name, forge) in &settings.forges {
            if forge.webhook_secret().is_none() {
                return Err(StartError::Setting(format!(
                    "`forges.{name}.webhook_secret` is missing. Without it, anyone could start reviews. Choose a long random value, and enter it in the forge's webhook too"
                )));
            }
            let connected = deputy_forge::connect(forge, &client)
                .map_err(|error| StartError::Setting(format!("in [forges.{name}], {error}")))?;
            forges.insert(name.clone(), connected);
        }
        deputy_git::version()?;
        let engine = Engine::new(&settings, &settings.server.data_dir.join("cache"), &client);
        let store = open_store(&settings).await?;
        Ok(Self {
            link_key: hmac::Key::new(
                hmac::HMAC_SHA256,
                store
                    .keep_first("link_key", &random_token())
                    .await?
                    .as_bytes(),
            ),
            store,
            trackers: Trackers::new(&settings, &client),
            settings,
            engine,
            forges,
            admin_token_hash: String::new(),
        })
    }

    /// Returns the token if it had to be generated. Only its hash is kept.
    pub async fn settle_admin_token(&mut self) -> Result<Option<String>, StoreError> {
        if let Some(token) = self
            .settings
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
            .store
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
            .settings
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
                "no forge is configured. Add a [forges.NAME] section to a settings file, and pass it with --config"
            );
        }
        if self.settings.models.is_empty() {
            tracing::warn!(
                "no model is configured, so reviews will be partial. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default]"
            );
        }
    }
}

fn random_token() -> String {
    let mut random = [0; 24];
    rand::fill(&mut random).expect("the system has a source of randomness");
    hex::encode(random)
}

fn hash(token: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, token.as_bytes()))
}

/// Opens the database that the settings name, creating it if need be.
pub async fn open_store(settings: &Settings) -> Result<Store, StartError> {
    let folder = &settings.server.data_dir;
    let file = match settings.database.url.as_ref().map(|url| url.expose().strip_prefix("sqlite:")) {
        None => folder.join("deputy.sqlite"),
        Some(Some(path)) => PathBuf::from(path.trim_start_matches("//").split('?').next().unwrap_or_default()),
        Some(None) => return Err(StartError::Setting("`database.url` must start with sqlite: in this version. Remove it to keep the database in `server.data_dir`".to_owned())),
    };
    let mut builder = std::fs::DirBuilder::new();
    // Reports quote private code.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let unusable = |error| {
        StartError::Setting(format!(
            "`server.data_dir` ({}) cannot be created: {error}. Name a folder that this user can write to",
            folder.display()
        ))
    };
    builder.recursive(true).create(folder).map_err(unusable)?;
    Ok(Store::open(&file).await?)
}
