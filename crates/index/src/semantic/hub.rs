//! Finds the model that the settings name: in a folder, in a cache, or on Hugging Face.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use deputy_core::settings::EmbeddingSettings;
use deputy_http::Client;
use tokio::sync::Mutex;

use super::TokenVectors;
use super::vectors::FILES;

/// After a failure, reviews go without for this long instead of each waiting for it again.
const RETRY_AFTER: Duration = Duration::from_secs(10 * 60);

type Loaded = Result<Arc<TokenVectors>, String>;

/// Loaded when it is first needed, and then shared by every review.
pub struct SemanticModel {
    settings: EmbeddingSettings,
    downloads: PathBuf,
    client: Client,
    last: Mutex<Option<(Instant, Loaded)>>,
}

impl SemanticModel {
    pub fn new(settings: &EmbeddingSettings, cache_folder: &Path, client: &Client) -> Self {
        Self {
            settings: settings.clone(),
            downloads: cache_folder.join("models"),
            client: client.clone(),
            last: Mutex::default(),
        }
    }

    /// `None` if semantic search is switched off.
    pub async fn vectors(&self) -> Option<Loaded> {
        let name = Some(&self.settings.model).filter(|name| !name.eq_ignore_ascii_case("none"))?;
        let mut last = self.last.lock().await;
        if last
            .as_ref()
            .is_none_or(|(at, loaded)| loaded.is_err() && at.elapsed() > RETRY_AFTER)
        {
            let loaded = self.load().await.map_err(|why| format!("the model {name} cannot be used: {why}. Check `embeddings.model`, or set it to \"none\""));
            *last = Some((Instant::now(), loaded));
        }
        last.as_ref().map(|(_, loaded)| loaded.clone())
    }

    async fn load(&self) -> Loaded {
        let name = &self.settings.model;
        let is_part = |part: &str| {
            !part.starts_with('.')
                && !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_hub_id = name
            .split_once('/')
            .is_some_and(|(owner, model)| is_part(owner) && is_part(model));
        let own_copy = self.downloads.join(name.replace('/', "--"));
        let folder = match (Path::new(name).is_dir(), is_hub_id) {
            (true, _) => PathBuf::from(name),
            (false, false) => return Err("it is neither a folder nor a hub id".to_owned()),
            (false, true) if is_complete(&own_copy) => own_copy.clone(),
            (false, true) => match in_shared_cache(name) {
                Some(folder) => folder,
                None => self.download(&own_copy).await.map(|()| own_copy.clone())?,
            },
        };
        let load = move || {
            TokenVectors::load(&folder).inspect_err(|_| {
                if folder == own_copy {
                    // The next try downloads it anew.
                    let _ = std::fs::remove_dir_all(&folder);
                }
            })
        };
        tokio::task::spawn_blocking(load)
            .await
            .map_err(|error| error.to_string())?
            .map(Arc::new)
    }

    async fn download(&self, folder: &Path) -> Result<(), String> {
        if variable("HF_HUB_OFFLINE")
            .is_some_and(|offline| !matches!(offline.as_str(), "0" | "false"))
        {
            return Err("it has not been downloaded, and HF_HUB_OFFLINE is set".to_owned());
        }
        let hub = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        tracing::info!(
            model = self.settings.model,
            "downloading the model for semantic search"
        );
        for file in FILES {
            let url = format!(
                "{}/{}/resolve/main/{file}",
                hub.trim_end_matches('/'),
                self.settings.model
            );
            self.client
                .download(&url, &folder.join(file))
                .await
                .map_err(|error| format!("downloading {file} failed ({error})"))?;
        }
        Ok(())
    }
}

/// Where Hugging Face's own clients keep what they have downloaded.
fn in_shared_cache(name: &str) -> Option<PathBuf> {
    let home = || {
        variable("HF_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache/huggingface")))
    };
    let cache = variable("HF_HUB_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(home()?.join("hub")))?;
    let model = cache.join(format!("models--{}", name.replace('/', "--")));
    let revision = std::fs::read_to_string(model.join("refs/main")).ok()?;
    Some(model.join("snapshots").join(revision.trim())).filter(|folder| is_complete(folder))
}

fn is_complete(folder: &Path) -> bool {
    FILES.iter().all(|file| folder.join(file).is_file())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
